#pragma once

#include <string_view>

#include "server/definitions/document.h"

namespace leveret {

// Reads the JSON that RabbitMQ exports, of a whole broker or of one virtual host. Throws InvalidDefinitions.
[[nodiscard]] DefinitionsDocument parse_definitions(std::string_view text);

}  // namespace leveret
