#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "tools/leveretctl/waiting.h"
#include "tools/leveretctl/worker/job.h"

namespace leveret::ctl {

// The messages that a worker has received and not started, and when each may start. It does no I/O, and is handed the
// time.
//
// A queue with no backoff sends a failed message straight back. Such a message is delayed here until a pause has passed
// since it failed; where the queue has already made it wait that long, nothing is added. When job after job fails, as
// in an outage, they also start more slowly.
class Intake {
 public:
  Intake(const WorkerOptions& options, const Tuning& tuning) : options_(options), tuning_(tuning) {}

  [[nodiscard]] bool empty() const { return ready_.empty() && delayed_.empty(); }
  [[nodiscard]] std::size_t ready_count() const { return ready_.size(); }
  [[nodiscard]] std::size_t delayed_count() const { return delayed_.size(); }

  // Returns false if the message is delayed.
  bool add(Delivery delivery, Clock::time_point now);
  void note_outcome(const Job& job, Outcome::Verdict verdict, Clock::time_point now);
  // While no more can come, a batch does not wait to be filled.
  void set_draining(bool draining) { is_draining_ = draining; }
  // No job starts before this.
  [[nodiscard]] Clock::time_point allowed_by_rate() const;
  // Returns when take_job() may next give a job, if no more messages come.
  [[nodiscard]] Clock::time_point next_start() const;
  [[nodiscard]] std::optional<Job> take_job(Clock::time_point now);
  // Drops every message, and returns their delivery tags.
  std::vector<std::uint64_t> clear();

 private:
  struct Failure {
    std::uint64_t attempt;
    Clock::time_point due_at;
  };

  const WorkerOptions& options_;
  const Tuning& tuning_;
  bool is_draining_ = false;
  std::size_t retried_in_a_row_ = 0;
  std::deque<std::pair<Clock::time_point, Attempt>> ready_;  // Each has the time when it became ready.
  std::multimap<Clock::time_point, Attempt> delayed_;
  std::unordered_map<std::size_t, Failure> failures_;  // By a hash of the message.
  Clock::time_point last_start_;
  std::size_t last_job_size_ = 0;
};

}  // namespace leveret::ctl
