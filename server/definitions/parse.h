#pragma once

#include <boost/json/fwd.hpp>
#include <string_view>

#include "server/definitions/document.h"
#include "server/definitions/json_entry.h"

namespace leveret {

// An export has arguments three levels down, and they may be as deep as AMQP allows.
inline constexpr std::size_t most_definitions_depth = protocol::max_table_depth + 3;

// Reads the JSON that RabbitMQ exports, of a whole broker or of one virtual host. Throws InvalidDefinitions if it is
// not a JSON object; any other error is listed in the document.
[[nodiscard]] DefinitionsDocument parse_definitions(std::string_view text);

// These are the two steps of parse_definitions(). With `takes_any_bytes`, a string may have bytes that are not UTF-8,
// raw or as InvalidBytes::escaped writes them.
[[nodiscard]] boost::json::value parse_json(std::string_view text, bool takes_any_bytes = false,
                                            std::size_t most_depth = most_json_depth);
[[nodiscard]] DefinitionsDocument read_definitions(const boost::json::value& document);

// Reads a policy's fields. A missing definition reads as empty.
[[nodiscard]] Policy read_policy(JsonEntry& entry, std::string name);

}  // namespace leveret
