#pragma once

#include <boost/container/static_vector.hpp>
#include <string_view>

namespace leveret {

// Bytes to be sent in one write, in order. No part is empty.
using OutputParts = boost::container::static_vector<std::string_view, 64>;

[[nodiscard]] inline bool is_full(const OutputParts& parts) { return parts.size() == OutputParts::static_capacity; }

}  // namespace leveret
