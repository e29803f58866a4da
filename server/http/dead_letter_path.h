#pragma once

#include <string_view>
#include <vector>

#include "server/queues/queue.h"

namespace leveret::http {

// No setting says what a queue is for. These tell a wait queue from one where work is done, by how it has been used
// since the broker started and by where its dead letters go.

[[nodiscard]] bool has_had_consumers(Queue& queue);
// Whether nobody has consumed from the queue, and its messages expire into a dead-letter exchange.
[[nodiscard]] bool only_delays(Queue& queue);

// The queues that a dead letter reaches by itself, through a few that only delay it. Lasts until the broker changes.
class DeadLetterPath {
 public:
  // `key` and `properties` are those that the message has in `start`.
  DeadLetterPath(const Queue& start, std::string_view key, std::string_view properties);

  [[nodiscard]] bool reaches(std::string_view queue) const;
  [[nodiscard]] const std::vector<Queue*>& queues() const { return queues_; }
  // Returns the queue on the path that has had consumers, or null unless there is exactly one.
  [[nodiscard]] Queue* only_work_queue() const;

 private:
  void follow(const Queue& from, std::string_view key, std::string_view properties, int hops_left);

  std::vector<Queue*> queues_;
};

// Whether the queue only delays its messages, on their way to a queue that is or will be worked off.
[[nodiscard]] bool is_wait_queue(Queue& queue);

}  // namespace leveret::http
