#include "server/amqp/subscription.h"

#include "server/amqp/consuming.h"
#include "server/queues/delivery_count.h"

namespace leveret {

bool Subscription::has_room() {
  const auto stall = [this](List<Subscription, Stalled>& list) {
    ListHook<Stalled>::unlink();
    list.push_back(*this);
    return false;
  };
  if (acknowledges()) {
    if (window_.is_full()) return false;
    if (channel_.shared_window_.is_full()) return stall(channel_.stalled_by_shared_window_);
  }
  Client& client = channel_.scope_.client();
  return !client.outbox.is_congested() || stall(client.stalled_by_outbox);
}

bool Subscription::can_make_room() {
  if (acknowledges() && (window_.is_full() || channel_.shared_window_.is_full())) return false;
  return channel_.scope_.client().outbox.can_stretch();
}

[[gnu::flatten]] void Subscription::deliver(const MessagePtr& message, const Receipt& receipt, bool redelivered) {
  const std::uint64_t delivery_tag = ++channel_.last_delivery_tag_;
  if (redelivered) {
    redeliver(delivery_tag, message, receipt);
  } else {
    channel_.scope_.client().outbox.deliver(channel_.scope_.number(), tag_, delivery_tag, message);
  }
  channel_.scope_.count(acknowledges() ? Traffic::deliver : Traffic::deliver_no_ack, *queue_);

  if (!acknowledges()) return;
  ++window_.used;
  ++channel_.shared_window_.used;
  channel_.await_acknowledgement({delivery_tag, receipt, queue_, this});
}

[[gnu::noinline]] void Subscription::redeliver(std::uint64_t delivery_tag, const MessagePtr& message,
                                               const Receipt& receipt) {
  channel_.scope_.send(protocol::BasicDeliver{tag_, delivery_tag, true, message->exchange(), message->routing_key()},
                       with_delivery_count(*queue_, message, receipt));
  channel_.scope_.count(Traffic::redeliver, *queue_);
}

void Subscription::on_queue_deleted() {
  const SubscriptionPtr keep_alive(this);
  if (channel_.scope_.client().wants_cancel_notices) channel_.scope_.send(protocol::BasicCancel{tag_, true});
  channel_.subscriptions_.erase(tag_);
}

}  // namespace leveret
