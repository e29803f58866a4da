#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace leveret {

// A steady clock that only slices read.
class SliceClock {
 public:
  [[nodiscard]] virtual std::chrono::nanoseconds exact() const = 0;
  // Cheap enough to read for every message. It may be a few milliseconds behind exact(), and is never ahead.
  [[nodiscard]] virtual std::chrono::nanoseconds coarse() const = 0;

 protected:
  ~SliceClock() = default;
};

// One turn's share of a long job. A slice is over when its time is up, so that no step has to know its own cost, or
// when enough messages have been handled, so that cheap messages go out in writes of a useful size.
class Slice {
 public:
  static constexpr std::chrono::milliseconds duration{1};
  static constexpr std::uint64_t unlimited_work = std::uint64_t{1} << 62U;

  // Without a clock, the slice ends only when the allowed work is done.
  Slice(std::uint64_t& work_done, std::uint64_t allowed, const SliceClock* clock = nullptr)
      : work_done_(&work_done), end_(work_done + allowed), clock_(clock) {
    if (clock != nullptr) deadline_ = clock->exact() + duration;
  }

  [[nodiscard]] bool is_out_of_time() const { return clock_ != nullptr && clock_->coarse() >= deadline_; }
  [[nodiscard]] bool is_over() const { return *work_done_ >= end_ || is_out_of_time(); }
  void limit_to(std::uint64_t more_work) { end_ = std::min(end_, *work_done_ + more_work); }
  // Counts one unit of work. Returns false if the slice was already over.
  [[nodiscard]] bool take_step() { return (*work_done_)++ < end_ && !is_out_of_time(); }

 private:
  std::uint64_t* work_done_;
  std::uint64_t end_;
  const SliceClock* clock_;
  std::chrono::nanoseconds deadline_{};
};

}  // namespace leveret
