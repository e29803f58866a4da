#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "tools/leveretctl/waiting.h"
#include "tools/leveretctl/work/job.h"

namespace leveret::ctl {

// The messages that a worker has received and not started, and when each may start. It does no I/O, and is handed the
// time.
//
// A queue with no backoff sends a failed message straight back. Such a message rests here until a pause has passed
// since it failed; where the queue has already made it wait that long, nothing is added.
class Intake {
 public:
  Intake(const Tuning& tuning, std::chrono::milliseconds batch_wait) : tuning_(tuning), batch_wait_(batch_wait) {}

  [[nodiscard]] bool empty() const { return ready_.empty() && resting_.empty(); }
  [[nodiscard]] std::size_t ready_count() const { return ready_.size(); }
  [[nodiscard]] std::size_t resting_count() const { return resting_.size(); }

  // False if it must rest.
  bool add(Delivery delivery, Clock::time_point now);
  void note_outcome(const Attempt& attempt, Outcome::Verdict verdict, Clock::time_point now);
  // From now on a batch does not wait to be filled.
  void hurry() { batch_wait_ = {}; }
  // When take_job() may next give one, if no more messages come.
  [[nodiscard]] Clock::time_point next_start() const;
  [[nodiscard]] std::optional<Job> take_job(Clock::time_point now);
  // Gives up every message, by its tag.
  std::vector<std::uint64_t> clear();

 private:
  struct Failure {
    std::uint64_t attempt;
    Clock::time_point rests_until;
  };

  [[nodiscard]] Clock::time_point allowed_by_rate() const;

  const Tuning& tuning_;
  std::chrono::milliseconds batch_wait_;
  std::deque<std::pair<Clock::time_point, Attempt>> ready_;  // With the time that each became so.
  std::multimap<Clock::time_point, Attempt> resting_;
  std::unordered_map<std::size_t, Failure> failures_;  // By a hash of the message.
  Clock::time_point last_start_;
  std::size_t last_job_size_ = 0;
};

}  // namespace leveret::ctl
