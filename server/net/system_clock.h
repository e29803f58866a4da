#pragma once

#include <algorithm>
#include <chrono>

#include "server/broker/clock.h"

namespace leveret {

// The wall clock, except that it is never set back: that would hold up every heartbeat and retry. It does follow a
// step forward, such as a suspend, because stored deadlines are absolute.
class SystemClock {
 public:
  [[nodiscard]] TimePoint now() {
    const auto wall = std::chrono::system_clock::now().time_since_epoch();
    const auto steady = std::chrono::steady_clock::now().time_since_epoch();
    lead_ = std::max(lead_, wall - steady);
    return TimePoint(std::chrono::floor<TimePoint::duration>(steady + lead_));
  }

  [[nodiscard]] std::chrono::steady_clock::time_point to_steady(TimePoint time) const {
    return std::chrono::steady_clock::time_point(time.time_since_epoch() - lead_);
  }

 private:
  std::chrono::nanoseconds lead_ = std::chrono::nanoseconds::min();
};

}  // namespace leveret
