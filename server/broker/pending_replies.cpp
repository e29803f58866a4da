#include "server/broker/pending_replies.h"

#include "server/broker/virtual_host.h"

namespace leveret {

// Answers count towards the size of the next commit, so that publishers wait before a slow disk lets them pile up.
void PendingReplies::add(Queue& queue, const MessagePtr& message, bool needs_sync) {
  const bool waits = needs_sync || store_.is_replicated();
  replies_.push_back({&queue, message, waits ? store_.open_commit() : storage::CommitNumber{}});
  store_.defer(*this, message->footprint());
  schedule();
}

void PendingReplies::schedule() {
  if (replies_.empty()) return;
  if (!store_.is_synced(replies_.front().commit)) return store_.await(*this);
  if (due() == never) scheduler_.timers().arm(*this, scheduler_.now());
}

void PendingReplies::on_due(TimePoint) {
  Slice slice = scheduler_.start_slice();
  for (; !replies_.empty() && store_.is_synced(replies_.front().commit) && slice.take_step(); replies_.pop_front()) {
    const Reply& reply = replies_.front();
    if (!reply.queue->is_being_removed()) host_of(*reply.queue).router().publish(*reply.queue, reply.message);
  }
  schedule();
}

}  // namespace leveret
