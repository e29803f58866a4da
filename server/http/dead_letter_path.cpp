#include "server/http/dead_letter_path.h"

#include "server/broker/explain.h"
#include "server/broker/virtual_host.h"

namespace leveret::http {

bool has_had_consumers(Queue& queue) {
  return queue.consumers().count() > 0 || queue.statistics().traffic.delivered() > 0;
}

bool only_delays(Queue& queue) {
  const QueueSettings& settings = queue.settings();
  const bool expires = settings.message_ttl != Milliseconds::max() || queue.backlog().may_expire();
  return settings.dead_letter && expires && !has_had_consumers(queue);
}

DeadLetterPath::DeadLetterPath(const Queue& start, std::string_view key, std::string_view properties) {
  constexpr int most_hops = 4;
  follow(start, key, properties, most_hops);
}

void DeadLetterPath::follow(const Queue& from, std::string_view key, std::string_view properties, int hops_left) {
  constexpr std::size_t most_queues = 100;
  const auto& target = from.settings().dead_letter;
  if (!target || hops_left == 0) return;
  const VirtualHost& host = host_of(from);
  Exchange* exchange = host.find_exchange(target->exchange);
  if (exchange == nullptr) return;
  if (const auto& new_key = target->routing_key) key = *new_key;
  const MessagePtr letter = Message::create({exchange->name(), key, properties, {}}, {}, "");
  for (const Explanation::Target& reached : explain(*exchange, *letter).queues) {
    Queue* queue = host.find_queue(reached.queue->name());
    if (queue == nullptr || queues_.size() == most_queues || std::ranges::count(queues_, queue) > 0) continue;
    queues_.push_back(queue);
    if (only_delays(*queue)) follow(*queue, key, properties, hops_left - 1);
  }
}

bool DeadLetterPath::reaches(std::string_view queue) const {
  return std::ranges::any_of(queues_, [&](const Queue* reached) { return reached->name() == queue; });
}

Queue* DeadLetterPath::only_work_queue() const {
  const auto is_worked = [](Queue* queue) { return has_had_consumers(*queue); };
  return std::ranges::count_if(queues_, is_worked) == 1 ? *std::ranges::find_if(queues_, is_worked) : nullptr;
}

// A work queue whose workers have not come since the broker started can have a TTL too. Its dead letters end in a
// queue that nobody reads and that leads nowhere.
bool is_wait_queue(Queue& queue) {
  if (!only_delays(queue)) return false;
  MessagePtr first;
  PeekCursor cursor;
  queue.backlog().peek(cursor, [&](PeekedMessage peeked) {
    first = std::move(peeked.message);
    return false;
  });
  if (!first) return true;
  const DeadLetterPath path(queue, first->routing_key(), first->properties());
  return std::ranges::any_of(path.queues(), [&](Queue* reached) {
    return reached != &queue &&
           (has_had_consumers(*reached) || (reached->settings().dead_letter && !only_delays(*reached)));
  });
}

}  // namespace leveret::http
