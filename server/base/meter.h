#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "server/base/clock.h"

namespace leveret {

// Counts and their rates, kept without a timer: an idle broker does not wake, and an idle queue costs nothing.

inline constexpr Milliseconds rate_window{2500};

struct Reading {
  std::uint64_t total = 0;
  double rate = 0;  // Per second.

  Reading& operator+=(const Reading& other) {
    total += other.total;
    rate += other.rate;
    return *this;
  }
};

// A count that only rises. Its rate is the average over the present window and the one before.
class Meter {
 public:
  void add(TimePoint now, std::uint64_t count = 1) {
    if (now >= window_end_) [[unlikely]] {
      start_window(now);
    }
    total_ += count;
  }

  [[nodiscard]] std::uint64_t total() const { return total_; }
  [[nodiscard]] Reading read(TimePoint now) const {
    Meter current = *this;
    current.add(now, 0);
    const std::chrono::duration<double> elapsed = now - (current.window_end_ - 2 * rate_window);
    return {total_, static_cast<double>(total_ - current.before_last_window_) / elapsed.count()};
  }

 private:
  void start_window(TimePoint now) {
    before_last_window_ = now < window_end_ + rate_window ? before_window_ : total_;
    before_window_ = total_;
    window_end_ = now - now.time_since_epoch() % rate_window + rate_window;
  }

  TimePoint window_end_;
  std::uint64_t total_ = 0;
  std::uint64_t before_window_ = 0;
  std::uint64_t before_last_window_ = 0;
};

// Measures how fast a level changes between calls of read(). The first call reports a rate of zero.
class Trend {
 public:
  [[nodiscard]] Reading read(TimePoint now, std::uint64_t level) {
    const Sample sample{now, static_cast<double>(level)};
    if (newer_.time == TimePoint()) newer_ = older_ = sample;
    if (now - newer_.time >= rate_window) older_ = std::exchange(newer_, sample);
    const std::chrono::duration<double> elapsed = now - older_.time;
    return {level, now > older_.time ? (sample.level - older_.level) / elapsed.count() : 0};
  }

 private:
  struct Sample {
    TimePoint time;
    double level = 0;
  };

  Sample older_;
  Sample newer_;
};

}  // namespace leveret
