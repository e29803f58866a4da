#include "tools/leveretctl/worker/intake.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

namespace leveret::ctl {
namespace {

constexpr std::chrono::milliseconds first_delay{100};
constexpr std::chrono::milliseconds longest_delay{1000};
// Failures that other workers go on to settle are never heard of again.
constexpr std::size_t most_failures_kept = 100'000;
constexpr std::size_t outage_failures = 20;
constexpr std::chrono::duration<double> outage_gap{0.02};
// How much of the time lost in waking up the rate makes good.
constexpr std::chrono::milliseconds rate_slack{5};

std::size_t identity_of(const Delivery& delivery) {
  return boost::hash_value(
      std::tuple(delivery.routing_key, plain_text(delivery.property("message_id")), std::string_view(delivery.body)));
}

std::uint64_t count_in(const json::value& number) {
  json::error_code not_a_count;
  return number.to_number<std::uint32_t>(not_a_count);
}

// The queue's count, and the times that it has gone round a dead-letter loop.
std::uint64_t earlier_attempts(const Delivery& delivery) {
  std::uint64_t count =
      std::max<std::uint64_t>(count_in(delivery.header("x-delivery-count")), delivery.redelivered ? 1 : 0);
  const json::value deaths = delivery.header("x-death");
  if (!deaths.is_array()) return count;
  for (const json::value& entry : deaths.get_array()) {
    json::object death = entry.is_object() ? entry.get_object() : json::object();
    if (death["reason"] == "rejected") count += count_in(death["count"]);
  }
  return count;
}

}  // namespace

bool Intake::add(Delivery delivery, Clock::time_point now) {
  Attempt attempt{{}, earlier_attempts(delivery) + 1};
  const auto failure = attempt.number > 1 ? failures_.find(identity_of(delivery)) : failures_.end();
  const bool is_uncounted = delivery.redelivered && delivery.header("x-delivery-count").is_null();
  if (failure != failures_.end() && is_uncounted)
    attempt.number = std::max(attempt.number, failure->second.attempt + 1);
  attempt.delivery = std::move(delivery);
  if (failure != failures_.end() && failure->second.due_at > now) {
    delayed_.emplace(failure->second.due_at, std::move(attempt));
    return false;
  }
  ready_.emplace_back(now, std::move(attempt));
  return true;
}

// A rejected message is remembered too, since a queue may dead-letter to itself.
void Intake::note_outcome(const Job& job, Outcome::Verdict verdict, Clock::time_point now) {
  retried_in_a_row_ = verdict == Outcome::Verdict::retried ? retried_in_a_row_ + 1 : 0;
  if (failures_.size() >= most_failures_kept) failures_.clear();
  for (const Attempt& attempt : job.attempts) {
    if (verdict != Outcome::Verdict::succeeded) {
      const auto delay = std::min(first_delay * (1 << std::min<std::uint64_t>(attempt.number - 1, 10)), longest_delay);
      failures_[identity_of(attempt.delivery)] = {attempt.number, now + delay};
    } else if (attempt.number > 1) {
      failures_.erase(identity_of(attempt.delivery));
    }
  }
}

Clock::time_point Intake::next_start() const {
  Clock::time_point time = delayed_.empty() ? Clock::time_point::max() : delayed_.begin()->first;
  const bool waits_to_fill = ready_.size() < tuning_.job_size() && !is_draining_;
  if (!ready_.empty())
    time = std::min(time, ready_.front().first + (waits_to_fill ? options_.batch_wait : std::chrono::milliseconds()));
  return std::max(time, allowed_by_rate());
}

std::optional<Job> Intake::take_job(Clock::time_point now) {
  while (!delayed_.empty() && delayed_.begin()->first <= now)
    ready_.emplace_back(now, std::move(delayed_.extract(delayed_.begin()).mapped()));
  if (next_start() > now) return std::nullopt;
  Job job{.is_batch = tuning_.batch > 0};
  for (std::size_t bytes = 0; !ready_.empty() && job.attempts.size() < tuning_.job_size(); ready_.pop_front()) {
    if (job.is_batch && options_.passes_input_as_argument())
      bytes += serialize(ready_.front().second.to_json()).size() + 1;
    if (bytes > longest_argument && !job.attempts.empty()) break;
    job.attempts.push_back(std::move(ready_.front().second));
  }
  last_start_ = allowed_by_rate() >= now - rate_slack && tuning_.rate > 0 ? allowed_by_rate() : now;
  last_job_size_ = job.attempts.size();
  return job;
}

std::vector<std::uint64_t> Intake::clear() {
  std::vector<std::uint64_t> tags;
  for (const auto& [since, attempt] : std::exchange(ready_, {})) tags.push_back(attempt.delivery.tag);
  for (const auto& [until, attempt] : std::exchange(delayed_, {})) tags.push_back(attempt.delivery.tag);
  return tags;
}

// The time is computed from the present rate, so that a new rate takes effect at once.
Clock::time_point Intake::allowed_by_rate() const {
  constexpr double year = 365 * 86'400;
  std::chrono::duration<double> gap(
      tuning_.rate > 0 ? std::min(static_cast<double>(last_job_size_) / tuning_.rate, year) : 0);
  if (retried_in_a_row_ >= outage_failures) gap = std::max(gap, outage_gap);
  return last_start_ + std::chrono::ceil<Clock::duration>(gap);
}

}  // namespace leveret::ctl
