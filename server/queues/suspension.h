#pragma once

#include <utility>

#include "server/queues/queue.h"

namespace leveret {

// While a Suspension exists, its queue delivers nothing from its backlog and drops nothing for its length limit. A job
// keeps a Suspension between slices so that consumers never see the queue half changed.
class Suspension {
 public:
  explicit Suspension(Queue& queue) : queue_(&queue) { queue.suspend(); }
  Suspension(Suspension&&) noexcept = default;
  Suspension& operator=(Suspension&&) = delete;
  ~Suspension() {
    if (queue_) queue_->resume();
  }

  [[nodiscard]] Queue& queue() const { return *queue_; }

 private:
  QueuePtr queue_;
};

}  // namespace leveret
