#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>

#include "server/base/clock.h"
#include "server/base/slice.h"

namespace leveret {

// The wall clock, except that it is never set back: that would delay every heartbeat and retry. It does follow a step
// forward, such as a suspend, because stored deadlines are absolute.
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

// The kernel's coarse clock moves with its timer interrupt, every 1 to 10 ms, and is read in a few nanoseconds.
class MonotonicClock final : public SliceClock {
 public:
  [[nodiscard]] std::chrono::nanoseconds exact() const override { return read(CLOCK_MONOTONIC); }
  [[nodiscard]] std::chrono::nanoseconds coarse() const override { return read(CLOCK_MONOTONIC_COARSE); }

 private:
  [[nodiscard]] static std::chrono::nanoseconds read(clockid_t clock) {
    timespec time{};
    ::clock_gettime(clock, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  }
};

}  // namespace leveret
