#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace leveret {

// Returns up to 256 bytes that are fit for a key. Throws std::system_error if the system has none to give.
[[nodiscard]] std::string random_bytes(std::size_t count);

// Returns the prefix and 22 random characters, as RabbitMQ names queues and consumers. The names that one client is
// given tell it nothing of another's, since a reply address or an MQTT client id is of use to whoever knows it.
[[nodiscard]] std::string generate_name(std::string_view prefix);

}  // namespace leveret
