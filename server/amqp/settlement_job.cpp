#include "server/amqp/settlement_job.h"

#include "server/amqp/consuming.h"

namespace leveret {

void apply_verdict(const Unacknowledged::Entry& entry, Verdict verdict, const Broker& broker) {
  Queue& queue = *entry.queue;
  switch (verdict) {
    case Verdict::acknowledge: return queue.acknowledge(entry.receipt);
    case Verdict::requeue_failed:
      return queue.requeue(entry.receipt, broker.is_stopping() ? Requeue::interrupted : Requeue::failed);
    case Verdict::requeue_returned: return queue.requeue(entry.receipt, Requeue::returned);
    case Verdict::reject: return queue.reject_soon(entry.receipt);
    case Verdict::reject_now: return queue.reject(entry.receipt);
  }
}

SettlementRun::SettlementRun(Consuming& channel, std::vector<Unacknowledged::Entry> entries,
                             std::vector<Verdict> verdicts)
    : broker_(&channel.scope().client().broker),
      channel_(&channel),
      channel_lifetime_(channel.scope().lifetime()),
      entries_(std::move(entries)),
      verdicts_(std::move(verdicts)) {}

bool SettlementRun::operator()(Slice& slice) {
  const bool has_channel = !channel_lifetime_.expired();

  for (; next_ < entries_.size() && slice.take_step(); ++next_) {
    Unacknowledged::Entry& entry = entries_[next_];
    if (!entry.queue) continue;
    if (has_channel) {
      channel_->settle(entry, verdict_at(next_));
    } else {
      apply_verdict(entry, verdict_at(next_), *broker_);
      entry.queue->host().route_dead_letters();
    }
    if (is_suspending_) entry = {};
  }
  if (has_channel) channel_->wake_stalled();
  if (next_ == entries_.size()) return true;
  if (!std::exchange(is_suspending_, true)) suspend_queues();
  return false;
}

void SettlementRun::suspend_queues() {
  const Queue* last = nullptr;
  for (std::size_t position = 0; position < entries_.size(); ++position) {
    Queue* queue = entries_[position].queue.get();
    const Verdict verdict = verdict_at(position);
    if (queue == nullptr || queue == last ||
        (verdict != Verdict::requeue_failed && verdict != Verdict::requeue_returned))
      continue;
    suspensions_.try_emplace(queue, *queue);
    last = queue;
  }
}

}  // namespace leveret
