#include "server/amqp/settlement_run.h"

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
  const std::size_t first = next_;
  for (; next_ < entries_.size() && slice.take_step(); ++next_) {
    const Unacknowledged::Entry& entry = entries_[next_];
    if (!entry.queue) continue;
    if (has_channel) {
      channel_->settle(entry, verdict_at(next_));
    } else {
      apply_verdict(entry, verdict_at(next_), *broker_);
      broker_->services().followups.route_dead_letters();
    }
  }
  if (has_channel) channel_->wake_stalled();
  if (next_ == entries_.size()) return true;

  for (std::size_t position = first; position < next_; ++position) {
    const Unacknowledged::Entry entry = std::move(entries_[position]);
    const Verdict verdict = verdict_at(position);
    if (entry.queue && (verdict == Verdict::requeue_failed || verdict == Verdict::requeue_returned))
      suspensions_.try_emplace(entry.queue.get(), *entry.queue);
  }
  return false;
}

}  // namespace leveret
