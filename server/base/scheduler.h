#pragma once

#include <cstdint>

#include "server/base/clock.h"
#include "server/base/followups.h"
#include "server/base/jobs.h"
#include "server/base/slice.h"
#include "server/base/timers.h"

namespace leveret {

// Keeps the current time and the deferred work: follow-ups, timers and jobs.
class Scheduler {
 public:
  Scheduler(std::uint64_t work_per_slice, TimePoint now) : work_per_slice_(work_per_slice), now_(now) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  [[nodiscard]] TimePoint now() const { return now_; }
  void set_time(TimePoint now) { now_ = now; }

  [[nodiscard]] Followups& followups() { return followups_; }
  [[nodiscard]] Jobs& jobs() { return jobs_; }
  [[nodiscard]] Timers& timers() { return timers_; }
  // These timers expire or move messages. They are separate because they wait for the disk, and heartbeats must not.
  [[nodiscard]] Timers& message_deadlines() { return message_deadlines_; }

  // Without a clock, slices end by their counts alone.
  void set_slice_clock(const SliceClock* clock) { slice_clock_ = clock; }
  [[nodiscard]] std::uint64_t work_per_slice() const { return work_per_slice_; }
  [[nodiscard]] Slice start_slice(std::uint64_t work = Slice::unlimited_work) {
    return {work_done_, work, slice_clock_};
  }
  [[nodiscard]] Slice start_untimed_slice(std::uint64_t work = Slice::unlimited_work) { return {work_done_, work}; }
  // Expiring a message costs several times as much as publishing it, and a round trip can wait for two timer slices.
  [[nodiscard]] std::uint64_t work_per_timer_slice() const { return work_per_slice_ / 4; }
  [[nodiscard]] Slice start_timer_slice() { return start_slice(work_per_timer_slice()); }

  // The count rises by about one for each message handled.
  [[nodiscard]] std::uint64_t work_done() const { return work_done_; }
  void count_work(std::uint64_t work) { work_done_ += work; }
  void end_slice() { work_done_ += work_per_slice_; }

 private:
  std::uint64_t work_per_slice_;
  TimePoint now_;
  std::uint64_t work_done_ = 0;
  const SliceClock* slice_clock_ = nullptr;
  Timers timers_;
  Timers message_deadlines_;
  Followups followups_{*this};
  Jobs jobs_{*this};
};

}  // namespace leveret
