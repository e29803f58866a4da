#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "server/base/clock.h"
#include "storage/slot_set.h"

namespace leveret {

// When a page's messages arrived, to the second. A page that fills within a second allocates nothing.
class ArrivalTimes {
 public:
  explicit ArrivalTimes(TimePoint first) : first_(first), next_mark_(first + std::chrono::seconds(1)) {}

  void note(storage::Slot slot, TimePoint now) {
    if (now < next_mark_) [[likely]]
      return;
    const auto elapsed = std::chrono::floor<Seconds>(now - first_);
    marks_.push_back({elapsed, slot});
    next_mark_ = first_ + elapsed + Seconds(1);
  }

  [[nodiscard]] TimePoint of(storage::Slot slot) const {
    const auto later = std::ranges::upper_bound(marks_, slot, {}, &Mark::slot);
    return later == marks_.begin() ? first_ : first_ + std::prev(later)->elapsed;
  }

 private:
  using Seconds = std::chrono::duration<std::uint32_t>;

  // The first slot that was filled in its second.
  struct Mark {
    Seconds elapsed;
    storage::Slot slot;
  };

  TimePoint first_;
  TimePoint next_mark_;
  std::vector<Mark> marks_;
};

}  // namespace leveret
