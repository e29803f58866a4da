#pragma once

#include <deque>
#include <vector>

#include "server/base/slice.h"
#include "server/paging/backlog.h"

namespace leveret {

class Queue;

// Rejected messages that must be read from the disk to be dead-lettered. A consumer may reject in any order, and
// reading a page for each message would cost far more than all the rest. So they gather here, still unsettled, are read
// a batch at a time in the order of their pages, and die in the order in which they were rejected.
class ColdRejections {
 public:
  explicit ColdRejections(Queue& queue) : queue_(queue) {}

  void add(const DeliveryHandle& handle) { waiting_.push_back(handle); }
  // Returns true when no rejection is left.
  [[nodiscard]] bool advance(Slice& slice);

 private:
  void start_batch();

  Queue& queue_;
  std::deque<DeliveryHandle> waiting_;
  std::deque<MessagePtr> batch_;                             // The messages of the first handles in `waiting_`.
  std::vector<std::pair<const Page*, std::size_t>> unread_;  // Positions in the batch, by page.
};

}  // namespace leveret
