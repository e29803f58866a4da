#include "server/http/queue_problems.h"

#include "server/http/dead_letter_path.h"

namespace leveret::http {
namespace {

// One burst rises in only one half of the time, and a depth that wavers soon falls in one of them.
bool is_growing(const Call& call, Queue& queue) {
  constexpr std::int64_t rounds_in_half = 6;
  const TimePoint start = call.node.sampler->start();
  const std::int64_t rounds = (call.now() - start) / TimeSeries::interval;
  const std::int64_t half = std::min(rounds_in_half, rounds / 2);
  const auto ready_before = [&, &series = call.node.sampler->series_of(queue.id())](std::int64_t rounds_ago) {
    return series.at(start + (rounds - rounds_ago) * TimeSeries::interval)[Sampler::ready];
  };
  return queue.ready_count() > ready_before(half) && ready_before(half) > ready_before(2 * half);
}

bool lacks_consumer(const Call&, Queue& queue) {
  return queue.ready_count() > 0 && queue.consumers().count() == 0 && !is_wait_queue(queue);
}

bool holds_old_messages(const Call& call, Queue& queue) {
  constexpr std::uint64_t default_seconds = 300;
  const std::chrono::seconds age(std::min<std::uint64_t>(call.target.number("old_after", default_seconds), INT32_MAX));
  return queue.ready_count() > 0 && queue.backlog().oldest_arrival() <= call.now() - age && !is_wait_queue(queue);
}

bool holds_dead_letters(const Call&, Queue& queue) { return queue.held_count() > 0; }

}  // namespace

const std::array<QueueProblem, 4> queue_problems{{{"growing", is_growing},
                                                  {"no_consumer", lacks_consumer},
                                                  {"old_messages", holds_old_messages},
                                                  {"held_dead_letters", holds_dead_letters}}};

// A stream keeps what has been read, so its depth says nothing.
bool QueueProblem::is_found_in(const Call& call, Queue& queue) const {
  return queue.stream() == nullptr && test(call, queue);
}

const QueueProblem* problem_in_query(const Call& call) {
  const std::optional<std::string> name = call.target.query("problem");
  if (!name) return nullptr;
  const auto* problem = std::ranges::find(queue_problems, *name, &QueueProblem::name);
  if (problem == queue_problems.end())
    throw bad_request("problem: expected growing, no_consumer, old_messages or held_dead_letters");
  return problem;
}

}  // namespace leveret::http
