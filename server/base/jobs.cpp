#include "server/base/jobs.h"

#include <algorithm>

#include "server/base/operation.h"

namespace leveret {
namespace {

// An urgent job runs even when the disk has no room. An atomic job blocks the commit, so waiting would deadlock.
bool is_urgent(const JobOptions& options) { return options.is_atomic || options.suspends_queues; }

}  // namespace

bool Jobs::is_any_using(const void* object) const {
  return std::ranges::any_of(running_, [&](const auto& entry) { return entry.second->options.uses == object; });
}

void Jobs::advance(bool disk_has_room) {
  Slice slice = start_slice();
  for (std::size_t turns = running_.size(); turns > 0 && can_advance(disk_has_room) && !slice.is_over(); --turns)
    advance_next(slice, disk_has_room);
}

void Jobs::stop_slicing() {
  is_slicing_ = false;
  while (!running_.empty()) {
    Slice slice = start_slice();
    advance_next(slice, true);
  }
}

void Jobs::abandon() {
  running_.clear();
  atomic_count_ = urgent_count_ = 0;
}

Slice Jobs::start_slice() const {
  return is_slicing_ ? scheduler_.start_slice(scheduler_.work_per_slice()) : scheduler_.start_untimed_slice();
}

Slice Jobs::first_slice() {
  if (std::exchange(starting_at_, scheduler_.now()) != scheduler_.now()) starting_time_ = scheduler_.start_slice();
  if (is_slicing_ && starting_time_ && starting_time_->is_out_of_time()) return scheduler_.start_untimed_slice(0);
  return start_slice();
}

void Jobs::add(std::unique_ptr<Running> job, JobOptions options) {
  job->options = options;
  if (options.is_atomic) ++atomic_count_;
  if (is_urgent(options)) ++urgent_count_;
  last_started_ = JobNumber{static_cast<std::uint64_t>(last_started_) + 1};
  running_.emplace(last_started_, std::move(job));
}

void Jobs::advance_next(Slice& slice, bool disk_has_room) {
  auto next = running_.upper_bound(last_advanced_);
  if (next == running_.end()) next = running_.begin();
  last_advanced_ = next->first;
  const JobOptions options = next->second->options;
  if (!disk_has_room && !is_urgent(options)) return;
  {
    const Operation operation(scheduler_);
    if (!next->second->advance(slice)) return;
    if (options.is_atomic) --atomic_count_;
    if (is_urgent(options)) --urgent_count_;
    running_.erase(next);
  }

  List<JobWaiter> waiting;
  waiting.swap(waiters_);
  while (!waiting.empty()) {
    const Operation operation(scheduler_);
    take_first(waiting).on_job_end();
  }
}

}  // namespace leveret
