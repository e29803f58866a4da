#pragma once

#include <list>

#include "server/queues/queue.h"

namespace leveret {

// The answers that exchanges owe to publishers, in order. An answer is held back as a confirm is: until what it reports
// is synced, and in a cluster until a commit shows that this node is still the leader.
class PendingReplies final : private storage::SyncWaiter, private storage::CommitContributor, private Timer {
 public:
  PendingReplies(storage::Store& store, Scheduler& scheduler) : store_(store), scheduler_(scheduler) {}

  void add(Queue& queue, const MessagePtr& message, bool needs_sync);

 private:
  struct Reply {
    QueuePtr queue;
    MessagePtr message;
    storage::CommitNumber commit;
  };

  void schedule();
  void on_sync() override { schedule(); }
  void write_deferred() override {}
  void on_due(TimePoint) override;

  storage::Store& store_;
  Scheduler& scheduler_;
  std::list<Reply> replies_;
};

}  // namespace leveret
