#pragma once

#include <boost/json/fwd.hpp>
#include <string>

#include "protocol/field_table.h"

namespace leveret {

// Names and headers may contain any bytes, so whatever is not UTF-8 is replaced here.
[[nodiscard]] std::string to_text(const boost::json::value& value);

[[nodiscard]] boost::json::object to_json(protocol::TableView table);

}  // namespace leveret
