#pragma once

#include <cstdint>

namespace leveret {

// What a client speaks on one of the broker's ports.
enum class WireProtocol : std::uint8_t { amqp, http, mqtt };

}  // namespace leveret
