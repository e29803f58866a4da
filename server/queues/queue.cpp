#include "server/queues/queue.h"

#include "server/broker/services.h"
#include "server/broker/virtual_host.h"

namespace leveret {

Queue::Queue(VirtualHost& host, storage::Id id, QueueDefinition definition, QueueOwner* exclusive_owner)
    : Destination(Kind::queue, id, definition.durable && exclusive_owner == nullptr),
      host_(host),
      services_(host.services()),
      definition_(std::move(definition)),
      settings_(QueueSettings::of(definition_.arguments.view())),
      exclusive_owner_(exclusive_owner),
      messages_(services_, id,
                [this](MessagePtr message) {
                  dead_letter(std::move(message), DeathReason::expired);
                  services_.followups.catch_up(*this);
                }),
      unused_timer_([this] { host_.remove_queue(*this); }) {
  if (exclusive_owner != nullptr) exclusive_owner->push_back(*this);
  mark_used();
}

bool Queue::enqueue(const MessagePtr& message) {
  if (settings_.overflow != Overflow::drop_head && exceeds_limits(1, message->body().size())) {
    if (settings_.overflow == Overflow::reject_publish_dlx) dead_letter(message, DeathReason::maxlen);
    return false;
  }
  const Milliseconds ttl = std::min(settings_.message_ttl, message->expiration());
  Consumer* waiting = nullptr;
  if (messages_.empty()) {
    waiting = consumers_.next();
    const bool cannot_wait = ttl == Milliseconds::zero() || exceeds_limits(1, message->body().size());
    if (waiting == nullptr && cannot_wait) waiting = consumers_.last_resort();
  }
  if (waiting != nullptr && !waiting->acknowledges()) {
    waiting->deliver(message, {}, false);
    return true;
  }
  if (waiting == nullptr && ttl == Milliseconds::zero()) {
    dead_letter(message, DeathReason::expired);
    return true;
  }
  messages_.push(message, stores(*message), deadline_after(services_.now, ttl));
  if (waiting != nullptr) deliver_first(*waiting);
  if (must_drop_head()) services_.followups.catch_up(*this);
  return true;
}

std::optional<Delivery> Queue::get() {
  mark_used();
  if (messages_.empty()) return std::nullopt;
  return messages_.take_first();
}

void Queue::acknowledge(const Receipt& receipt) {
  if (!deleted_) messages_.settle(receipt);
}

void Queue::requeue(const Receipt& receipt) {
  if (deleted_) return;
  messages_.put_back(receipt);
  services_.followups.catch_up(*this);
}

void Queue::reject(const Receipt& receipt) {
  if (deleted_) return;
  if (settings_.dead_letter) dead_letter(messages_.message(receipt), DeathReason::rejected);
  messages_.settle(receipt);
}

void Queue::add_consumer(Consumer& consumer) {
  consumers_.add(consumer);
  mark_used();
  wake(consumer);
}

void Queue::remove_consumer(Consumer& consumer) {
  consumers_.remove(consumer);
  mark_used();
}

void Queue::wake(Consumer& consumer) {
  consumers_.wake(consumer);
  if (!messages_.empty()) services_.followups.catch_up(*this);
}

void Queue::mark_used() {
  services_.timers.arm(unused_timer_,
                       consumers_.count() > 0 ? never : deadline_after(services_.now, settings_.expires));
}

void Queue::catch_up() {
  if (must_drop_head()) {
    // One at a time, so that each dead letter is routed before the next is read.
    drop_head();
    return services_.followups.catch_up(*this);
  }
  // An overdue message is left to its timer, which brings us back here.
  while (!messages_.empty() && !is_behind_on_expiry()) {
    Consumer* consumer = consumers_.next();
    if (consumer == nullptr) break;
    deliver_first(*consumer);
  }
}

void Queue::destroy() {
  deleted_ = true;
  messages_.erase_all();
  unused_timer_.cancel();
  ListHook<Exclusive>::unlink();
  while (consumers_.count() > 0) {
    Consumer& consumer = consumers_.any();
    consumers_.remove(consumer);
    consumer.on_queue_deleted();
  }
}

void Queue::deliver_first(Consumer& consumer) {
  const Delivery delivery = messages_.take_first();
  consumer.deliver(delivery.message, delivery.receipt, delivery.redelivered);
  if (!consumer.acknowledges()) messages_.settle(delivery.receipt);
}

void Queue::drop_head() {
  Delivery first = messages_.take_first();
  messages_.settle(first.receipt);
  dead_letter(std::move(first.message), DeathReason::maxlen);
}

void Queue::dead_letter(MessagePtr message, DeathReason reason) {
  if (settings_.dead_letter) services_.followups.dead_letter(*this, std::move(message), reason);
}

}  // namespace leveret
