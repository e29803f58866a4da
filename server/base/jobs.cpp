#include "server/base/jobs.h"

#include <algorithm>

#include "server/broker/services.h"

namespace leveret {
namespace {

// An atomic job must not wait for room in a commit that cannot be cut without it.
bool is_urgent(const JobTerms& terms) { return terms.is_atomic || terms.suspends_queues; }

}  // namespace

bool Jobs::is_any_using(const VirtualHost& host) const {
  return std::ranges::any_of(running_, [&](const auto& entry) { return entry.second->terms.host == &host; });
}

bool Jobs::can_advance() const { return urgent_count_ > 0 || (!running_.empty() && services_.gate.admits_jobs()); }

void Jobs::advance() {
  Slice slice = start_slice();
  for (std::size_t turns = running_.size(); turns > 0 && can_advance() && !slice.is_over(); --turns)
    advance_next(slice);
}

void Jobs::stop_slicing() {
  is_slicing_ = false;
  while (!running_.empty()) {
    Slice slice = start_slice();
    advance_next(slice);
  }
}

Slice Jobs::start_slice() const {
  return is_slicing_ ? services_.start_slice(services_.limits.work_per_slice)
                     : Slice(services_.work_done, Services::unlimited_work);
}

std::optional<Slice> Jobs::first_slice() {
  if (std::exchange(starting_at_, services_.now) != services_.now) starting_time_ = services_.start_slice();
  if (is_slicing_ && starting_time_ && starting_time_->is_out_of_time()) return std::nullopt;
  return start_slice();
}

void Jobs::add(std::unique_ptr<Running> job, JobTerms terms) {
  job->terms = terms;
  if (terms.is_atomic) ++atomic_count_;
  if (is_urgent(terms)) ++urgent_count_;
  last_started_ = JobNumber{static_cast<std::uint64_t>(last_started_) + 1};
  running_.emplace(last_started_, std::move(job));
}

void Jobs::advance_next(Slice& slice) {
  auto next = running_.upper_bound(last_advanced_);
  if (next == running_.end()) next = running_.begin();
  last_advanced_ = next->first;
  const JobTerms terms = next->second->terms;
  if (is_slicing_ && !is_urgent(terms) && !services_.gate.admits_jobs()) return;
  const bool has_ended = next->second->advance(slice);
  if (has_ended) {
    if (terms.is_atomic) --atomic_count_;
    if (is_urgent(terms)) --urgent_count_;
    running_.erase(next);
  }
  services_.followups.run();
  if (!has_ended) return;

  List<JobWaiter> waiting;
  waiting.swap(waiters_);
  while (!waiting.empty()) {
    take_first(waiting).on_job_end();
    services_.followups.run();
  }
}

}  // namespace leveret
