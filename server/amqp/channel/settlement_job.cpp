#include "server/amqp/channel/settlement_job.h"

#include "server/amqp/channel/consuming.h"

namespace leveret {

void apply_settlement(const Unacknowledged::Entry& entry, Settlement settlement, const Broker& broker,
                      protocol::TableView failure) {
  Queue& queue = *entry.queue;
  switch (settlement) {
    case Settlement::acknowledge: return queue.acknowledge(entry.handle);
    case Settlement::requeue_failed:
      return queue.requeue(entry.handle, broker.is_stopping() ? Requeue::interrupted : Requeue::failed, failure);
    case Settlement::requeue_returned: return queue.requeue(entry.handle, Requeue::returned);
    case Settlement::reject: return queue.reject_soon(entry.handle);
    case Settlement::reject_now: return queue.reject(entry.handle, failure);
  }
}

SettlementJob::SettlementJob(Consuming& channel, std::vector<Unacknowledged::Entry> entries,
                             std::vector<Settlement> settlements)
    : broker_(&channel.context().connection().broker),
      channel_(&channel),
      channel_lifetime_(channel.context().lifetime()),
      entries_(std::move(entries)),
      settlements_(std::move(settlements)) {}

bool SettlementJob::operator()(Slice& slice) {
  const bool has_channel = !channel_lifetime_.expired();

  for (; next_ < entries_.size() && slice.take_step(); ++next_) {
    Unacknowledged::Entry& entry = entries_[next_];
    if (!entry.queue) continue;
    if (has_channel) {
      channel_->settle(entry, settlement_at(next_));
    } else {
      apply_settlement(entry, settlement_at(next_), *broker_);
      entry.queue->route_dead_letters();
    }
    if (is_suspending_) entry = {};
  }
  if (has_channel) channel_->wake_stalled();
  if (next_ == entries_.size()) return true;
  if (!std::exchange(is_suspending_, true)) suspend_queues();
  return false;
}

void SettlementJob::suspend_queues() {
  const Queue* last = nullptr;
  for (std::size_t position = 0; position < entries_.size(); ++position) {
    Queue* queue = entries_[position].queue.get();
    const Settlement settlement = settlement_at(position);
    if (queue == nullptr || queue == last ||
        (settlement != Settlement::requeue_failed && settlement != Settlement::requeue_returned))
      continue;
    suspensions_.try_emplace(queue, *queue);
    last = queue;
  }
}

}  // namespace leveret
