#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

// What the broker should do, written as plainly as possible: no pages, no disk and no timers.
namespace leveret::test::reference {

inline constexpr std::int64_t forever = std::numeric_limits<std::int32_t>::max();

struct Message {
  std::string body;
  bool persistent = true;
  std::int64_t expiration = forever;
  std::set<std::string> died_in;
  std::string unique_key;

  std::int64_t deadline = forever;
  std::uint64_t tag = 0;  // Set while it is unacknowledged.
  bool by_consumer = false;
  bool redelivered = false;
  std::int64_t attempts = 0;
  bool waits = false;  // Until `due`, after a requeue.
  std::int64_t due = 0;

  [[nodiscard]] bool is_ready() const { return tag == 0 && !waits; }
};

struct Queue {
  bool durable = true;
  std::int64_t ttl = forever;
  std::int64_t max_length = forever;
  std::int64_t max_bytes = forever;
  bool rejects_publish = false;
  std::string dead_letters_to;
  bool newest_first = false;
  bool deduplicates = false;
  std::int64_t backoff = 0;  // For each attempt, up to three.

  std::vector<Message> messages;
  std::int64_t prefetch = 0;  // Zero when there is no consumer.
  std::uint64_t last_tag = 0;
  std::vector<Message> delivered;

  [[nodiscard]] auto oldest_ready() { return std::ranges::find_if(messages, &Message::is_ready); }
  [[nodiscard]] Message& first_ready() {
    return newest_first ? *std::ranges::find_if(messages.rbegin(), messages.rend(), &Message::is_ready)
                        : *oldest_ready();
  }
  [[nodiscard]] std::int64_t ready_count() const { return std::ranges::count_if(messages, &Message::is_ready); }
  [[nodiscard]] bool exceeds_limits(std::int64_t more_messages, std::int64_t bytes) const {
    for (const Message& message : messages) bytes += message.is_ready() ? std::ssize(message.body) : 0;
    return ready_count() + more_messages > max_length || bytes > max_bytes;
  }
  [[nodiscard]] bool has_room() const { return std::ranges::count(messages, true, &Message::by_consumer) < prefetch; }

  Message& hand_out(Message& message, bool to_consumer) {
    message.tag = ++last_tag;
    message.by_consumer = to_consumer;
    if (to_consumer) delivered.push_back(message);
    return message;
  }
};

class Broker {
 public:
  std::map<std::string, Queue> queues;
  std::int64_t now = 0;

  // False if the queue refuses it.
  bool enqueue(const std::string& name, const Message& sent) {
    Queue& queue = queues.at(name);
    if (queue.deduplicates && !sent.unique_key.empty() &&
        std::ranges::count(queue.messages, sent.unique_key, &Message::unique_key) > 0)
      return true;
    if (queue.rejects_publish && queue.exceeds_limits(1, std::ssize(sent.body))) return false;
    Message& message = queue.messages.emplace_back(
        Message{sent.body, sent.persistent, sent.expiration, sent.died_in, sent.unique_key});
    message.deadline = now + std::min(queue.ttl, message.expiration);
    if (queue.ready_count() == 1 && queue.has_room()) queue.hand_out(message, true);
    settle(name);
    return true;
  }

  void acknowledge(const std::string& name, const auto& chosen) {
    std::erase_if(queues.at(name).messages, chosen);
    settle(name);
  }

  void requeue(const std::string& name, const auto& chosen) {
    for (Message& message : queues.at(name).messages) {
      if (!chosen(message)) continue;
      message.tag = 0;
      message.by_consumer = false;
      message.redelivered = true;
      message.waits = queues.at(name).backoff > 0;
      message.due =
          std::min(now + queues.at(name).backoff * std::min<std::int64_t>(++message.attempts, 3), message.deadline);
    }
    settle(name);
  }

  void reject(const std::string& name, const auto& chosen) {
    auto& messages = queues.at(name).messages;
    for (auto dead = std::ranges::find_if(messages, chosen); dead != messages.end();
         dead = std::ranges::find_if(messages, chosen)) {
      kill(name, dead, true);
    }
    settle(name);
  }

  void advance(std::int64_t milliseconds) {
    for (const std::int64_t end = now + milliseconds; now < end;) {
      ++now;
      for (const auto& [name, queue] : queues) settle(name);
    }
  }

  // Ends waits, enforces length limits, expires, and delivers.
  void settle(const std::string& name) {
    Queue& queue = queues.at(name);
    for (Message& message : queue.messages) message.waits &= message.due > now;
    while (!queue.rejects_publish && queue.exceeds_limits(0, 0)) kill(name, queue.oldest_ready(), false);
    const auto overdue = [&](const Message& message) { return message.tag == 0 && message.deadline <= now; };
    while (std::ranges::any_of(queue.messages, overdue))
      kill(name, std::ranges::find_if(queue.messages, overdue), false);
    while (queue.ready_count() > 0 && queue.has_room()) queue.hand_out(queue.first_ready(), true);
  }

 private:
  void kill(const std::string& name, std::vector<Message>::iterator position, bool rejected) {
    Queue& queue = queues.at(name);
    Message message = *position;
    queue.messages.erase(position);
    message.expiration = forever;
    message.died_in.insert(name);
    if (rejected) message.died_in.clear();
    if (!queue.dead_letters_to.empty() && !message.died_in.contains(queue.dead_letters_to)) {
      enqueue(queue.dead_letters_to, message);
    }
  }
};

}  // namespace leveret::test::reference
