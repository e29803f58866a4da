#include "tools/leveretctl/worker/worker.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include "common/utf8.h"

namespace leveret::ctl {
namespace {

using enum Outcome::Verdict;

constexpr std::chrono::milliseconds first_connect_pause{100};
constexpr std::chrono::milliseconds longest_connect_pause{5000};
// The worker wakes this often to send heartbeats and its state, and at a slow rate to look in its queue.
constexpr std::chrono::milliseconds longest_sleep{250};
// A worker that stops or pauses just after its rate was lowered hands back what could not start within this.
constexpr std::chrono::seconds longest_wait_at_stop{5};
// With this many messages delayed, most likely every job is failing, so the worker takes no others in their place.
constexpr std::size_t most_delayed = 32;

// Recognizes a stream's refusals of a consumer's priority, of basic.get, and of a consumer with no prefetch count.
bool is_refusal_by_stream(std::string_view text) {
  return std::ranges::any_of(
      std::array{"of queue type rabbit_stream_queue", "not supported by stream queue", "is not set for stream queue"},
      [text](const char* phrase) { return text.find(phrase) != std::string_view::npos; });
}

}  // namespace

void Worker::run() {
  while (!is_stopping_ || pool_.running() > 0 || !intake_.empty() || !consumer_.empty()) {
    try {
      take_turn();
    } catch (const LinkError& error) {
      lose_link(error);
    }
  }
  if (failure_) std::rethrow_exception(failure_);
  log(fmt::format("stopped: {} succeeded, {} retried, {} rejected", counts_[succeeded], counts_[retried],
                  counts_[rejected]));
}

void Worker::take_turn() {
  connect();
  apply_settings();
  // This comes before any acknowledgement, which would make room for another delivery.
  if (!wants_deliveries() && !consumer_.empty()) stop_deliveries();
  if (link_ && !is_stopping_ && !wants_deliveries() && !paused_consumer_) keep_queue_in_use();
  for (const JobPool::Finished& finished : pool_.take_finished()) settle(finished);
  if (link_) {
    receive();
    if (takes_messages() && tuning_.is_slow()) fetch();
    start_jobs();
    if (wants_deliveries()) adjust_consumer();
  }
  show_state();
  wait();
}

void Worker::connect() {
  if (is_stopping_) return;
  if (!link_ && Clock::now() >= next_connect_) {
    link_ = std::make_unique<AmqpLink>(address_, options_.name.empty() ? "leveretctl work" : options_.name,
                                       options_.heartbeat);
    ++link_number_;
    if (!options_.name.empty() && !control_ && link_->is_to_leveret()) control_.emplace(address_, options_);
  }
  if (link_ && control_) control_->connect();
}

// Jobs that are running go on, and their messages come again.
void Worker::lose_link(const LinkError& error) {
  link_.reset();
  consumer_.clear();
  paused_consumer_.reset();
  intake_.clear();
  const bool is_stream = error.is_refusal && is_refusal_by_stream(error.what());
  if (is_stream || (error.is_refusal && consumed_on_link_ == 0)) {
    failure_ =
        is_stream
            ? std::make_exception_ptr(std::runtime_error(fmt::format(
                  "queue '{}' is a stream, which neither shares out nor retries messages; read it with consume --from",
                  options_.queue)))
            : std::current_exception();
    is_stopping_ = true;
    return;
  }
  connect_pause_ = std::clamp(2 * connect_pause_, first_connect_pause, longest_connect_pause);
  next_connect_ = Clock::now() + connect_pause_;
  log(is_stopping_ ? error.what() : fmt::format("{}; trying again in {} ms", error.what(), connect_pause_.count()));
}

void Worker::apply_settings() {
  if (const auto settings = control_ ? control_->take_settings() : std::nullopt)
    tuning_ = options_.tuning.overridden_by(*settings, started_);
  const bool has_ended = tuning_.until && *tuning_.until <= wall_now();
  if (is_stopping_ || !(is_stop_requested() || has_ended || failure_ || (control_ && control_->is_told_to_stop())))
    return;
  is_stopping_ = true;

  log(has_ended ? "stopping: its end time has come" : "stopping");
}

void Worker::settle(const JobPool::Finished& finished) {
  if (finished.failure) {
    failure_ = finished.failure;
    return apply_settings();
  }
  const auto& [verdict, cause, error_output] = finished.outcome;
  const std::vector<Attempt>& attempts = finished.job.attempts;
  if (verdict != succeeded) {
    const std::string what = finished.job.is_batch ? fmt::format("a batch of {}", attempts.size())
                                                   : fmt::format("'{}'", attempts.front().delivery.routing_key);
    log(fmt::format("{} is {} after attempt {}: {}", what, verdict == retried ? "to be retried" : "rejected",
                    attempts.front().number, cause));
  }
  counts_[verdict] += attempts.size();
  intake_.note_outcome(finished.job, verdict, Clock::now());
  if (!link_ || finished.link_number != link_number_) return;
  for (const Attempt& attempt : attempts) {
    if (verdict == succeeded) {
      link_->acknowledge(attempt.delivery.tag);
    } else {
      link_->reject(attempt.delivery.tag, verdict == retried, as_utf8(cause),
                    boost::trim_right_copy(as_utf8(error_output)));
    }
  }
}

void Worker::receive() {
  while (auto delivery = link_->receive()) is_prefetch_held_up_ |= !intake_.add(std::move(*delivery), Clock::now());
}

// A consumer would be sent messages long before their turn, and each that then went back would lose an attempt.
void Worker::fetch() {
  while (has_room() && intake_.allowed_by_rate() <= Clock::now() && intake_.delayed_count() < most_delayed) {
    std::optional<Delivery> delivery = link_->get(options_.queue);
    note_consuming();
    if (!delivery) break;
    intake_.add(std::move(*delivery), Clock::now());
  }
}

void Worker::note_consuming() {
  if (std::exchange(consumed_on_link_, link_number_) != link_number_) log("consuming");
  connect_pause_ = {};
}

void Worker::start_jobs() {
  intake_.set_draining(!takes_messages());
  const bool must_wait_too_long = !takes_messages() && intake_.next_start() > Clock::now() + longest_wait_at_stop;
  if (failure_ || must_wait_too_long) {
    for (const std::uint64_t tag : intake_.clear()) link_->requeue_untried(tag);
  }
  while (pool_.running() < tuning_.concurrency) {
    std::optional<Job> job = intake_.take_job(Clock::now());
    if (!job) break;
    pool_.start(std::move(*job), link_number_);
  }
}

// The worker asks for no more than it can run, so that other workers get the rest. A consumer's prefetch count cannot
// change, but a new consumer starts with all of its own; that is also how others get past a delayed message.
void Worker::adjust_consumer() {
  const auto wanted =
      static_cast<std::uint16_t>(std::min<std::uint64_t>(tuning_.concurrency * tuning_.job_size(), 65'535));
  const bool has_too_many_delayed = intake_.delayed_count() >= most_delayed * tuning_.job_size();
  if (has_too_many_delayed && !std::exchange(has_warned_of_delays_, true))
    log("so many jobs keep failing that others must wait; give the queue a backoff or a delivery limit");
  const bool is_starved = is_prefetch_held_up_ && intake_.delayed_count() > 0 && !has_too_many_delayed && has_room();
  if (!consumer_.empty() && wanted == prefetch_count_ && !is_starved) return;
  // A stream would skip jobs between one consumer and the next. Naming even the default priority makes it refuse.
  const std::string old = std::exchange(consumer_, link_->consume(options_.queue, wanted, {{"x-priority", 0}}));
  if (!old.empty()) link_->cancel(old);
  if (const auto paused = std::exchange(paused_consumer_, std::nullopt)) link_->cancel(*paused);
  note_consuming();
  prefetch_count_ = wanted;
  is_prefetch_held_up_ = false;
}

// A queue that is left with no consumer may be deleted, with the messages that running jobs have yet to settle.
void Worker::keep_queue_in_use() {
  paused_consumer_ = link_->consume_paused(options_.queue);
  if (paused_consumer_) connect_pause_ = {};
}

void Worker::stop_deliveries() {
  keep_queue_in_use();
  link_->cancel(std::exchange(consumer_, {}));
}

void Worker::show_state() {
  if (!control_) return;
  json::object status = tuning_.to_json();
  status["status"] = link_ ? "running" : "connecting";
  if (tuning_.paused) status["status"] = "paused";
  if (is_stopping_) status["status"] = "stopping";
  control_->show(status, {{"running", pool_.running()},
                          {"succeeded", counts_[succeeded]},
                          {"retried", counts_[retried]},
                          {"rejected", counts_[rejected]}});
}

void Worker::wait() {
  if ((link_ && link_->has_input()) || (is_stopping_ && pool_.running() == 0 && intake_.empty())) return;
  const Clock::time_point now = Clock::now();
  Clock::time_point deadline =
      now + (tuning_.until && !is_stopping_ ? std::min(*tuning_.until - wall_now(), longest_sleep) : longest_sleep);
  if (pool_.running() < tuning_.concurrency) deadline = std::min(deadline, intake_.next_start());
  if (tuning_.is_slow() && intake_.allowed_by_rate() > now) deadline = std::min(deadline, intake_.allowed_by_rate());
  if (!link_ && !is_stopping_) deadline = std::min(deadline, next_connect_);
  wait_for_input({pool_.descriptor(), link_ ? link_->descriptor() : -1, control_ ? control_->descriptor() : -1,
                  is_stopping_ ? -1 : stop_descriptor()},
                 deadline);
}

void Worker::log(std::string_view text) const {
  report(fmt::format("{}: {}", options_.name.empty() ? options_.queue : options_.name, text));
}

}  // namespace leveret::ctl
