#pragma once

#include "server/broker/statistics.h"

namespace leveret {

struct QueueStatistics {
  Traffic traffic;
  std::uint64_t unacknowledged = 0;
  std::uint64_t unacknowledged_bytes = 0;
  Trend ready_trend;
  Trend unacknowledged_trend;
};

}  // namespace leveret
