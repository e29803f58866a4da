#pragma once

#include <string>
#include <string_view>

namespace leveret {

// Returns the prefix and 22 random characters, as RabbitMQ names queues and consumers.
[[nodiscard]] std::string generate_name(std::string_view prefix);

}  // namespace leveret
