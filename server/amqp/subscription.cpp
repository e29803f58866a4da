#include "server/amqp/subscription.h"

#include "server/amqp/consuming.h"
#include "server/queues/delivery_count.h"

namespace leveret {

Subscription::Subscription(Consuming& channel, Queue& queue, std::string tag, const ConsumerOptions& options)
    : ClientConsumer(channel.scope().client(), channel.scope().traffic(), queue, tag, options),
      channel_(channel),
      scope_(channel.scope()),
      outbox_(scope_.client().outbox),
      addressee_(new Addressee(options.channel, std::move(tag))) {}

bool Subscription::has_room() {
  const auto stall = [this](List<Subscription, Stalled>& list) {
    ListHook<Stalled>::unlink();
    list.push_back(*this);
    return false;
  };
  if (acknowledges()) {
    if (window().is_full()) return false;
    if (channel_.shared_window_.is_full()) return stall(channel_.stalled_by_shared_window_);
  }
  return !outbox_.is_congested() || stall(scope_.client().stalled_by_outbox);
}

bool Subscription::can_make_room() { return has_prefetch_room() && outbox_.can_stretch(); }

bool Subscription::has_prefetch_room() const {
  return !acknowledges() || !(window().is_full() || channel_.shared_window_.is_full());
}

[[gnu::flatten]] void Subscription::deliver(const MessagePtr& message, const Receipt& receipt, bool redelivered) {
  const std::uint64_t delivery_tag = ++channel_.last_delivery_tag_;
  const bool was_congested = outbox_.is_congested();
  if (redelivered) {
    redeliver(delivery_tag, message, receipt);
  } else {
    outbox_.deliver(addressee_, delivery_tag, message);
  }
  // One write may empty it, which costs less than queueing what follows. Only the delivery that fills it does this, so
  // a client that does not read cannot keep cutting others' slices short.
  if (!was_congested && outbox_.is_congested()) scope_.broker().scheduler().end_slice();
  count_delivery(redelivered);

  if (!acknowledges()) return;

  ++channel_.shared_window_.used;
  channel_.await_acknowledgement({delivery_tag, receipt, &queue(), this});
}

[[gnu::noinline]] void Subscription::redeliver(std::uint64_t delivery_tag, const MessagePtr& message,
                                               const Receipt& receipt) {
  scope_.send(protocol::BasicDeliver{tag(), delivery_tag, true, message->exchange(), message->routing_key()},
              with_delivery_count(queue(), message, receipt));
}

void Subscription::on_queue_deleted() {
  const SubscriptionPtr keep_alive(this);
  if (scope_.client().wants_cancel_notices) scope_.send(protocol::BasicCancel{tag(), true});
  channel_.subscriptions_.erase(tag());
}

}  // namespace leveret
