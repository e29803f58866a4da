// Finding the jobs that are parked or wait for a retry; see docs/retries.md.

#include "server/http/api/handlers.h"
#include "server/http/api/job_failure.h"
#include "server/http/api/message_json.h"
#include "server/http/api/peeking.h"
#include "server/http/dead_letter_path.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
#include "server/http/walks.h"

namespace leveret::http {
namespace {

constexpr std::uint64_t default_scan = 10'000;
// A list of queues shares this many among them.
constexpr std::uint64_t most_scanned_in_a_list = 50'000;
constexpr std::uint64_t fewest_scanned = 20;
constexpr std::size_t searched_body_bytes = 16U << 10U;
constexpr std::size_t most_groups = 50;

// `waiting` is in a queue that will dead-letter it back to work, and `backing_off` is a waiting retry of its own queue.
enum class JobState : std::uint8_t { parked, waiting, backing_off };
constexpr std::array<std::string_view, 3> job_state_names{"parked", "waiting", "backing_off"};

void add_samples(Queue& queue, std::uint64_t offset, std::size_t count, std::vector<PeekedMessage>& samples) {
  const std::size_t end = samples.size() + count;
  PeekCursor cursor{offset};
  queue.backlog().peek(cursor, [&](PeekedMessage peeked) {
    samples.push_back(std::move(peeked));
    return samples.size() < end;
  });
}

// Any queue may get a job that was once retried, with its old headers. So unless the broker has dead-lettered them
// there, failed jobs must be at least half of the samples, and have no consumer.
std::optional<JobState> state_by_samples(Queue& queue, bool is_consumed, std::span<const PeekedMessage> samples) {
  std::size_t failed = 0;
  for (const PeekedMessage& peeked : samples) {
    const auto failure = JobFailure::of(peeked, queue);
    if (!failure || failure->may_be_only_delayed || failure->origin == queue.name()) continue;
    const Message& message = *peeked.message;
    const bool are_most = 2 * ++failed >= samples.size() && !is_consumed;
    if (!are_most && !is_dead_lettered_to(message, queue)) continue;
    const bool returns = peeked.deadline != never &&
                         DeadLetterPath(queue, message.routing_key(), message.properties()).reaches(failure->origin);
    return returns ? JobState::waiting : JobState::parked;
  }
  return std::nullopt;
}

// Judges a queue by the messages at its ends. Those may be only on disk, so a queue in which none shows a failure is
// not read again until it changes.
std::optional<JobState> state_of_ready_jobs(Node& node, Queue& queue) {
  constexpr std::size_t most_remembered = 200'000;
  constexpr std::uint64_t samples_at_an_end = 10;
  const std::uint64_t ready = queue.ready_count();
  if (queue.stream() != nullptr || ready == 0) return std::nullopt;
  const Traffic& traffic = queue.statistics().traffic;
  const std::pair counts(traffic.meter(Traffic::publish).total() + traffic.delivered(), ready);
  auto& remembered = node.queues_without_failures;
  if (const auto found = remembered.find(queue.id()); found != remembered.end() && found->second == counts)
    return std::nullopt;

  const bool is_consumed = queue.consumers().count() > 0 && !queue.consumers().are_paused();
  std::vector<PeekedMessage> samples;
  add_samples(queue, 0, is_consumed ? 1 : samples_at_an_end, samples);
  if (!is_consumed && ready > samples_at_an_end)
    add_samples(queue, std::max(ready - samples_at_an_end, samples_at_an_end), samples_at_an_end, samples);
  if (std::ranges::any_of(samples, [&](const PeekedMessage& one) { return JobFailure::of(one, queue).has_value(); }))
    return state_by_samples(queue, is_consumed, samples);
  if (remembered.size() == most_remembered) remembered.clear();
  if (!is_consumed) remembered[queue.id()] = counts;
  return std::nullopt;
}

// Visits the failed jobs that pass `search`, among the first `most` messages. Returns how many messages it read.
boost::asio::awaitable<std::uint64_t> each_job(Call& call, QueuePtr queue, bool backing_off, std::uint64_t most,
                                               const TextFilter& search,
                                               std::function<void(const PeekedMessage&, const JobFailure&)> visit) {
  std::uint64_t scanned = 0;
  PeekCursor cursor;
  for (bool is_at_end = false; scanned < most && !is_at_end && !queue->is_deleted();) {
    std::vector<PeekedMessage> batch;
    const Backlog::Viewer view = batch_collector(call, batch, most - scanned);
    is_at_end = backing_off ? queue->retries() == nullptr || queue->retries()->peek(cursor, view)
                            : queue->backlog().peek(cursor, view);
    scanned += batch.size();
    for (const PeekedMessage& peeked : batch) {
      if (call.is_turn_over()) co_await call.pause();
      if (queue->is_deleted()) break;
      const Message& message = *peeked.message;
      const auto failure = JobFailure::of(peeked, *queue);
      if (failure && (search.passes_any({queue->name(), failure->origin, failure->reason}) ||
                      has_text(message, [&](std::string_view text) { return search.passes(text); }) ||
                      search.passes(message.body_start(searched_body_bytes))))
        visit(peeked, *failure);
    }
    if (call.is_turn_over()) co_await call.pause();
  }
  co_return scanned;
}

// Counts jobs by their origin and reason.
class JobGroups {
 public:
  void add(const JobFailure& failure) {
    ++total_;
    std::pair key(std::string(failure.origin), std::string(failure.reason));
    if (counts_.size() < most_groups || counts_.contains(key)) ++counts_[std::move(key)];
  }

  [[nodiscard]] std::uint64_t total() const { return total_; }

  [[nodiscard]] json::array largest_first() const {
    std::multimap<std::uint64_t, json::object, std::greater<>> sorted;
    for (const auto& [key, count] : counts_)
      sorted.emplace(count, json::object{{"origin", text_or_null(key.first)}, {"reason", key.second}, {"jobs", count}});
    json::array groups;
    for (auto& entry : sorted) groups.emplace_back(std::move(entry.second));
    return groups;
  }

 private:
  std::map<std::pair<std::string, std::string>, std::uint64_t> counts_;
  std::uint64_t total_ = 0;
};

// A queue that holds failed jobs. It is known by name, since it may go while the call pauses.
struct JobHolder {
  std::string host;
  std::string queue;
  JobState state;

  // Returns null if the queue has gone, or the user may not read it.
  [[nodiscard]] Queue* find(const Call& call) const {
    const VirtualHost* its_host = call.broker().find_host(host);
    const bool may_read = its_host != nullptr && call.has_right(Right::read, host, queue);
    return may_read ? its_host->find_queue(queue) : nullptr;
  }
};

json::object holder_json(const JobHolder& holder, Queue& queue) {
  return {{"vhost", holder.host},
          {"name", holder.queue},
          {"state", job_state_names.at(static_cast<std::size_t>(holder.state))},
          {"messages", holder.state == JobState::backing_off ? queue.retries()->count() : queue.ready_count()}};
}

}  // namespace

Task list_failed_jobs(Call& call) {
  Listing listing(call);
  const TextFilter search(call, "search");
  std::vector<JobHolder> holders;
  co_await each_queue(call, call.host_names(), [&](Queue& queue) {
    if (queue.definition().exclusive) return;
    const auto add = [&](JobState state) { holders.push_back({host_of(queue).name(), queue.name(), state}); };
    if (const auto state = state_of_ready_jobs(call.node, queue)) add(*state);
    if (queue.retry_count() > 0) add(JobState::backing_off);
  });
  const std::uint64_t share = most_scanned_in_a_list / std::max<std::size_t>(holders.size(), 1);
  const std::uint64_t most = call.target.number("scan", std::clamp(share, fewest_scanned, default_scan));
  for (const JobHolder& holder : holders) {
    if (call.is_turn_over()) co_await call.pause();
    Queue* queue = holder.find(call);
    if (queue == nullptr || (holder.state == JobState::backing_off && queue->retries() == nullptr)) continue;
    json::object object = holder_json(holder, *queue);
    JobGroups groups;
    const std::uint64_t scanned =
        co_await each_job(call, queue, holder.state == JobState::backing_off, most, search,
                          [&](const PeekedMessage&, const JobFailure& failure) { groups.add(failure); });
    // A queue that has been read only in part stays in the list, since the rest of it may have a match.
    if (most > 0 && groups.total() == 0 && scanned >= object["messages"].to_number<std::uint64_t>()) continue;
    object.insert({{"scanned", scanned}, {"jobs", groups.total()}, {"groups", groups.largest_first()}});
    listing.add(holder.queue, [&] { return std::move(object); });
  }
  co_await listing.finish();
}

Task list_queue_failed_jobs(Call& call) {
  constexpr std::uint64_t most_payload_bytes = 64U << 10U;
  Queue& queue = call.queue_for(Right::read);
  require(queue.check_not_stream("listing failed jobs"));
  // Sorting would keep every job in memory.
  if (call.target.query("sort") || call.target.flag("sort_reverse")) throw bad_request("jobs cannot be sorted");
  Listing listing(call);
  const TextFilter search(call, "search");
  PayloadForm form = payload_form_in_query(call);
  form.most_bytes = std::min(form.most_bytes, most_payload_bytes);
  co_await each_job(
      call, &queue, call.target.flag("delayed"), call.target.number("scan", default_scan), search,
      [&](const PeekedMessage& peeked, const JobFailure& failure) {
        if (!query_allows(call, "origin", failure.origin) || !query_allows(call, "reason", failure.reason))
          return listing.count_unshown(false);
        listing.add(peeked.message->routing_key(), [&] {
          json::object object = message_json(*peeked.message, form);
          const json::object more = peeked_json(call, peeked);
          object.insert(more.begin(), more.end());
          return object;
        });
      });
  co_await listing.finish();
}

}  // namespace leveret::http
