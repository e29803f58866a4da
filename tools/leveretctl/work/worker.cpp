#include "tools/leveretctl/work/worker.h"

#include <fmt/format.h>
#include <algorithm>

namespace leveret::ctl {
namespace {

constexpr std::chrono::milliseconds first_connect_pause{100};
constexpr std::chrono::milliseconds longest_connect_pause{5000};
// It wakes this often to send heartbeats and its state.
constexpr std::chrono::milliseconds longest_sleep{250};
// A worker that is stopping hands back what its rate would not let start within this.
constexpr std::chrono::seconds stop_patience{5};
// With this many messages resting, most likely every job is failing, and it takes no others in their place.
constexpr std::size_t most_resting = 32;

}  // namespace

void Worker::run() {
  while (!stopping_since_ || pool_.running() > 0 || !intake_.empty() || !consumer_.empty()) {
    try {
      take_turn();
    } catch (const LinkError& error) {
      lose_link(error);
    }
  }
  if (failure_) std::rethrow_exception(failure_);
  log(fmt::format("stopped: {} succeeded, {} retried, {} rejected", counts_[0], counts_[1], counts_[2]));
}

void Worker::take_turn() {
  connect();
  follow_orders();
  // Before any acknowledgement, which would make room for another delivery.
  if ((stopping_since_ || tuning_.paused) && !consumer_.empty()) link_->cancel(std::exchange(consumer_, {}));
  for (const JobPool::Finished& finished : pool_.take_finished()) settle(finished);
  if (link_) {
    receive();
    start_jobs();
    adjust_consumer();
  }
  show_state();
  wait();
}

void Worker::connect() {
  if (stopping_since_) return;
  if (!link_ && Clock::now() >= next_connect_) {
    link_.emplace(address_, options_.name.empty() ? "leveretctl work" : options_.name, options_.heartbeat);
    ++link_number_;
    if (!options_.name.empty() && !control_ && link_->is_to_leveret()) control_.emplace(address_, options_);
  }
  if (link_ && control_) control_->connect();
}

// Jobs that are running go on, and their messages come again.
void Worker::lose_link(const LinkError& error) {
  link_.reset();
  consumer_.clear();
  intake_.clear();
  if (error.is_refusal && !has_consumed_) {
    failure_ = std::current_exception();
    stopping_since_ = Clock::now();
    return;
  }
  connect_pause_ = std::clamp(2 * connect_pause_, first_connect_pause, longest_connect_pause);
  next_connect_ = Clock::now() + connect_pause_;
  log(stopping_since_ ? error.what() : fmt::format("{}; trying again in {} ms", error.what(), connect_pause_.count()));
}

void Worker::follow_orders() {
  if (const auto settings = control_ ? control_->take_settings() : std::nullopt)
    tuning_ = options_.tuning.overridden_by(*settings);
  const bool has_ended = tuning_.until && *tuning_.until <= wall_now();
  if (stopping_since_ || !(is_stop_requested() || has_ended || failure_ || (control_ && control_->is_told_to_stop())))
    return;
  stopping_since_ = Clock::now();
  intake_.hurry();
  log(has_ended ? "stopping: its end time has come" : "stopping");
}

void Worker::settle(const JobPool::Finished& finished) {
  using enum Outcome::Verdict;
  if (finished.failure) {
    failure_ = finished.failure;
    return follow_orders();
  }
  const auto& [verdict, cause] = finished.outcome;
  const std::vector<Attempt>& attempts = finished.job.attempts;
  if (verdict != succeeded) {
    const std::string what = finished.job.is_batch ? fmt::format("a batch of {}", attempts.size())
                                                   : fmt::format("'{}'", attempts.front().delivery.routing_key);
    log(fmt::format("{} is {} after attempt {}: {}", what, verdict == retried ? "to be retried" : "rejected",
                    attempts.front().number, cause));
  }
  counts_.at(static_cast<std::size_t>(verdict)) += attempts.size();
  for (const Attempt& attempt : attempts) {
    intake_.note_outcome(attempt, verdict, Clock::now());
    if (!link_ || finished.link_number != link_number_) continue;
    verdict == succeeded ? link_->acknowledge(attempt.delivery.tag)
                         : link_->reject(attempt.delivery.tag, verdict == retried);
  }
}

void Worker::receive() {
  while (auto delivery = link_->receive()) is_prefetch_held_up_ |= !intake_.add(std::move(*delivery), Clock::now());
}

void Worker::start_jobs() {
  const bool must_wait_too_long =
      stopping_since_ && intake_.next_start() > std::max(*stopping_since_ + stop_patience, Clock::now());
  if (tuning_.paused || failure_ || must_wait_too_long) {
    for (const std::uint64_t tag : intake_.clear()) link_->hand_back(tag);
  }
  while (pool_.running() < tuning_.concurrency) {
    std::optional<Job> job = intake_.take_job(Clock::now());
    if (!job) break;
    pool_.start(std::move(*job), link_number_);
  }
}

// It asks for no more than it can run, so that other workers get the rest. A consumer's prefetch count cannot change,
// but a new consumer starts with all of its own; that is also how others get past a message that is resting.
void Worker::adjust_consumer() {
  const auto wanted =
      static_cast<std::uint16_t>(std::min<std::uint64_t>(tuning_.concurrency * tuning_.job_size(), 65'535));
  const bool is_starved = is_prefetch_held_up_ && intake_.resting_count() > 0 &&
                          intake_.resting_count() < most_resting * tuning_.job_size() &&
                          pool_.running() < tuning_.concurrency && intake_.ready_count() < tuning_.job_size();
  if (!consumer_.empty() && wanted == prefetch_count_ && !is_starved) return;
  if (stopping_since_ || tuning_.paused) return;
  const std::string old = std::exchange(consumer_, link_->consume(options_.queue, wanted));
  old.empty() ? log("consuming") : link_->cancel(old);
  prefetch_count_ = wanted;
  is_prefetch_held_up_ = false;
  has_consumed_ = true;
  connect_pause_ = {};
}

void Worker::show_state() {
  if (!control_) return;
  json::object standing = tuning_.to_json();
  standing["status"] = link_ ? "running" : "connecting";
  if (tuning_.paused) standing["status"] = "paused";
  if (stopping_since_) standing["status"] = "stopping";
  control_->show(
      standing,
      {{"running", pool_.running()}, {"succeeded", counts_[0]}, {"retried", counts_[1]}, {"rejected", counts_[2]}});
}

void Worker::wait() {
  if ((link_ && link_->has_input()) || (stopping_since_ && pool_.running() == 0 && intake_.empty())) return;
  const Clock::time_point now = Clock::now();
  Clock::time_point deadline =
      now + (tuning_.until && !stopping_since_ ? std::min(*tuning_.until - wall_now(), longest_sleep) : longest_sleep);
  if (pool_.running() < tuning_.concurrency) deadline = std::min(deadline, intake_.next_start());
  if (!link_ && !stopping_since_) deadline = std::min(deadline, next_connect_);
  wait_for_input({pool_.descriptor(), link_ ? link_->descriptor() : -1, control_ ? control_->descriptor() : -1,
                  stopping_since_ ? -1 : stop_descriptor()},
                 deadline);
}

void Worker::log(std::string_view text) const {
  report(fmt::format("{}: {}", options_.name.empty() ? options_.queue : options_.name, text));
}

}  // namespace leveret::ctl
