#pragma once

#include <array>

#include "server/base/traffic.h"

namespace leveret {

struct QueueStatistics {
  Traffic traffic;
  std::uint64_t unacknowledged = 0;
  std::uint64_t unacknowledged_bytes = 0;
  Trend ready_trend;
  Trend unacknowledged_trend;
};

// What all of a broker's queues have dropped or dead-lettered.
struct QueueTotals {
  // Both arrays are indexed by DeathReason. `discards` counts deaths in queues that have no dead-letter exchange.
  std::array<std::uint64_t, 4> dead_letters{};
  std::array<std::uint64_t, 4> discards{};
  std::uint64_t duplicates = 0;
};

}  // namespace leveret
