#include "server/amqp/channel/subscription.h"

#include "server/amqp/channel/consuming.h"
#include "server/clients/client_events.h"
#include "server/queues/delivery_count.h"

namespace leveret {

Subscription::Subscription(Consuming& channel, Queue& queue, std::string tag, const ConsumerOptions& options)
    : ClientConsumer(channel.context().connection(), channel.context().traffic(), queue, tag, options),
      channel_(channel),
      context_(channel.context()),
      outbox_(context_.connection().outbox),
      target_(new DeliveryTarget(options.channel, std::move(tag))) {}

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
  return !outbox_.is_congested() || stall(context_.connection().stalled_by_outbox);
}

bool Subscription::has_spare_room() { return has_prefetch_room() && outbox_.has_spare_room(); }

bool Subscription::has_prefetch_room() const {
  return !acknowledges() || !(window().is_full() || channel_.shared_window_.is_full());
}

[[gnu::flatten]] void Subscription::deliver(const MessagePtr& message, const DeliveryHandle& handle, bool redelivered) {
  const std::uint64_t delivery_tag = ++channel_.last_delivery_tag_;
  const bool was_congested = outbox_.is_congested();
  if (redelivered) {
    redeliver(delivery_tag, message, handle);
  } else {
    outbox_.deliver(target_, delivery_tag, message);
  }
  // The slice ends because one write may empty the outbox, which costs less than queueing later messages. Only the
  // delivery that fills the outbox ends it, so a client that does not read cannot keep cutting others' slices short.
  if (!was_congested && outbox_.is_congested()) context_.broker().scheduler().end_slice();
  count_delivery(*message, redelivered);

  if (!acknowledges()) return;

  ++channel_.shared_window_.used;
  channel_.await_acknowledgement({delivery_tag, handle, &queue(), this});
}

[[gnu::flatten]] bool Subscription::deliver_all(std::span<const MessagePtr> messages) {
  for (const MessagePtr& message : messages) outbox_.deliver(target_, ++channel_.last_delivery_tag_, message);
  if (outbox_.is_congested()) context_.broker().scheduler().end_slice();
  count_deliveries(messages.size());
  return true;
}

[[gnu::noinline]] void Subscription::redeliver(std::uint64_t delivery_tag, const MessagePtr& message,
                                               const DeliveryHandle& handle) {
  context_.send(protocol::BasicDeliver{tag(), delivery_tag, true, message->exchange(), message->routing_key()},
                with_delivery_count(queue(), message, handle));
}

void Subscription::on_queue_deleted() {
  const SubscriptionPtr keep_alive(this);
  events::consumer_deleted(*this);
  if (context_.connection().wants_cancel_notices) context_.send(protocol::BasicCancel{tag(), true});
  channel_.subscriptions_.erase(tag());
}

}  // namespace leveret
