#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "server/base/slice.h"
#include "server/queues/queue.h"
#include "server/queues/suspension.h"

namespace leveret {

// A job that discards what a queue has not delivered: ready messages, waiting retries, delayed messages that await
// room, and held dead letters. Meanwhile the queue delivers nothing, and keeps what is published.
class Purge {
 public:
  explicit Purge(Queue& queue) : suspension_(queue) {
    for (Backlog* list : queue.undelivered_lists()) marks_.emplace_back(list, list->start_purge());
  }

  [[nodiscard]] bool operator()(Slice& slice) {
    Queue& queue = suspension_.queue();
    if (queue.is_deleted()) return true;
    if (queue.retries() != nullptr && !queue.retries()->purge(slice)) return false;
    for (; !marks_.empty(); marks_.pop_back()) {
      if (!marks_.back().first->purge(marks_.back().second, slice)) return false;
    }
    return true;
  }

 private:
  Suspension suspension_;
  std::vector<std::pair<Backlog*, std::uint64_t>> marks_;
};

}  // namespace leveret
