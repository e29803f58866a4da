#pragma once

#include "server/base/scheduler.h"
#include "server/base/timers.h"
#include "server/message/dead_letter.h"
#include "server/paging/paged_backlog.h"

namespace leveret {

class Queue;

// A queue's dead letters that an operation had no time left to route. They stay as they were, in pages of their source,
// so each is still in exactly one place when the commit is cut, and go on in order in the next turns.
class PendingLetters final : private Timer {
 public:
  explicit PendingLetters(Queue& source);

  [[nodiscard]] std::uint64_t count() const { return letters_.count(); }
  void add(const MessagePtr& message, DeathReason reason);
  void restore(storage::Id page_id, const storage::PageState& state);
  // Requires that a letter is pending.
  void route_first();
  // Returns false if the slice ended before every letter was routed.
  bool route_all(Slice& slice);

 private:
  void on_due(TimePoint) override;

  Queue& source_;
  Scheduler& scheduler_;
  PagedBacklog letters_;
};

}  // namespace leveret
