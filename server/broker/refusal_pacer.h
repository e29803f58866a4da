#pragma once

#include <algorithm>

#include "server/base/clock.h"

namespace leveret {

// Keeps the clients of a full virtual host from taking the broker's time by running into its limits again and again.
// An occasional refusal costs no wait. Beyond that, the refused take turns, however many connections they use.
class RefusalPacer {
 public:
  static constexpr Milliseconds interval{250};
  static constexpr int free_refusals = 4;
  static constexpr Milliseconds longest_hold{2000};

  void note_refusal(TimePoint now) {
    next_turn_ = std::clamp(next_turn_, now - free_refusals * interval, now + longest_hold - interval) + interval;
  }
  // A connection that was just refused, or is new, is not read from before this time.
  [[nodiscard]] TimePoint next_turn() const { return next_turn_; }

 private:
  TimePoint next_turn_;
};

}  // namespace leveret
