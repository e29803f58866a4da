#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace leveret {

// AMQP's counts are 32 bits wide; a larger one is sent as the largest that fits.
[[nodiscard]] inline std::uint32_t wire_count(std::uint64_t count) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, std::numeric_limits<std::uint32_t>::max()));
}

}  // namespace leveret
