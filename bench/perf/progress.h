#pragma once

#include <chrono>
#include <cstdint>
#include <fmt/core.h>
#include <utility>

#include "bench/perf/payload.h"

namespace leveret::perf {

// Prints a run's rate to standard error each second.
class Progress {
 public:
  explicit Progress(Clock::time_point start = {}) : start_(start), last_report_(start), last_progress_(start) {}

  [[nodiscard]] bool is_due(Clock::time_point now) const { return now - last_report_ >= std::chrono::seconds(1); }

  // Returns how long it is since the last report at which `completed` had risen.
  [[nodiscard]] Clock::duration report(Clock::time_point now, std::uint64_t completed) {
    const std::chrono::duration<double> elapsed = now - start_;
    const std::chrono::duration<double> interval = now - std::exchange(last_report_, now);
    const std::uint64_t done = completed - std::exchange(reported_, completed);
    fmt::print(stderr, "{:6.1f} s {:12.0f}/s\n", elapsed.count(), static_cast<double>(done) / interval.count());
    if (done > 0) last_progress_ = now;
    return now - last_progress_;
  }

 private:
  Clock::time_point start_;
  Clock::time_point last_report_;
  Clock::time_point last_progress_;
  std::uint64_t reported_ = 0;
};

}  // namespace leveret::perf
