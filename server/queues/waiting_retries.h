#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "server/base/scheduler.h"
#include "server/base/timers.h"
#include "server/paging/backlog.h"

namespace leveret {

class Queue;

// A queue's requeued messages that are not yet due. Each stays in its page, taken as if a consumer had it, so it leaves
// memory with the page, and comes back to its old place with no read or write.
class WaitingRetries final : private Timer {
 public:
  explicit WaitingRetries(Queue& queue);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }
  [[nodiscard]] TimePoint next_due() const {
    return pages_.empty() ? never : from_stored(soonest(*pages_.begin()).due);
  }

  // Counts a delivery attempt. The message is put back after `wait`, or at its expiry deadline if that is sooner.
  void add(const DeliveryHandle& handle, Milliseconds wait);
  void restore(Page& page, std::span<const storage::RetryWait> waits);
  // Works like Backlog::peek(), and shows the retry that is due soonest first.
  bool peek(PeekCursor& cursor, const Backlog::Viewer& view);
  // These two return false unless the message is waiting. After end_wait(), the caller has the queue catch up.
  [[nodiscard]] bool end_wait(const MessageId& id);
  [[nodiscard]] bool discard(const MessageId& id);
  // Returns false if the slice ended before every retry was discarded.
  [[nodiscard]] bool purge(Slice& slice);

 private:
  struct Sooner {
    bool operator()(const PageRetries& left, const PageRetries& right) const {
      return std::tie(soonest(left).due, left.page.id) < std::tie(soonest(right).due, right.page.id);
    }
  };

  [[nodiscard]] static const storage::RetryWait& soonest(const PageRetries& waits) { return waits.latest_first.back(); }
  void insert(Page& page, const storage::RetryWait& wait);
  [[nodiscard]] std::optional<DeliveryHandle> take(const MessageId& id);
  [[nodiscard]] DeliveryHandle take(PageRetries& waits, std::size_t position);
  void on_due(TimePoint) override;

  Queue& queue_;
  Scheduler& scheduler_;
  OrderedSet<PageRetries, PageRetries, Sooner> pages_;
  std::uint64_t count_ = 0;
  std::uint64_t body_bytes_ = 0;
};

}  // namespace leveret
