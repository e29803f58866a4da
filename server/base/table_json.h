#pragma once

#include <boost/json/fwd.hpp>
#include <cstdint>
#include <string>

#include "protocol/field_table.h"

namespace leveret {

// What becomes of bytes that are not UTF-8: U+FFFD, or an escape from \udc80 to \udcff that keeps each one's value.
enum class InvalidBytes : std::uint8_t { replaced, escaped };

// Names and headers may contain any bytes, and the text is always UTF-8.
[[nodiscard]] std::string to_text(const boost::json::value& value, InvalidBytes invalid = InvalidBytes::replaced);

[[nodiscard]] boost::json::object to_json(protocol::TableView table);

}  // namespace leveret
