#pragma once

#include <string>
#include <string_view>

#include "tools/leveretctl/output.h"
#include "tools/leveretctl/raw_message.h"

namespace leveret::ctl {

// Turns a message or a value from the API, asked for with ?raw=true, into a line of a dump. What only describes its
// stay in the broker is left out, so that equal contents make equal lines.
[[nodiscard]] std::string dump_line(json::object item);
// A value's key becomes the routing key. Throws std::runtime_error, naming the field.
[[nodiscard]] RawMessage message_in_line(std::string_view line);

}  // namespace leveret::ctl
