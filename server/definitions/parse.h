#pragma once

#include <boost/json/fwd.hpp>
#include <string_view>

#include "server/definitions/document.h"
#include "server/definitions/json_entry.h"

namespace leveret {

// Reads the JSON that RabbitMQ exports, of a whole broker or of one virtual host. Throws InvalidDefinitions if it is
// not a JSON object; any other error is listed in the document.
[[nodiscard]] DefinitionsDocument parse_definitions(std::string_view text);

// These are the two steps of parse_definitions().
[[nodiscard]] boost::json::value parse_json(std::string_view text, bool takes_any_bytes = false);
[[nodiscard]] DefinitionsDocument read_definitions(const boost::json::value& document);

// Reads a policy's fields. A missing definition reads as empty.
[[nodiscard]] Policy read_policy(JsonEntry& entry, std::string name);

}  // namespace leveret
