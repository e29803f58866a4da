#include "server/queues/queue.h"

#include "server/broker/services.h"
#include "server/broker/virtual_host.h"

#include <utility>
#include "server/queues/conflating_list.h"

namespace leveret {

Queue::Queue(VirtualHost& host, storage::Id id, QueueDefinition definition, QueueOwner* exclusive_owner)
    : Destination(Kind::queue, id, definition.durable && exclusive_owner == nullptr),
      host_(host),
      services_(host.services()),
      definition_(std::move(definition)),
      settings_(host.policies().settings_of(definition_)),
      exclusive_owner_(exclusive_owner),
      messages_(make_backlog()),
      consumers_(settings_.single_active_consumer),
      unused_timer_([this] { host_.remove_queue(*this); }),
      trim_timer_([this] { services_.followups.catch_up(*this); }) {
  if (exclusive_owner != nullptr) exclusive_owner->push_back(*this);
  mark_used();
}

// Held dead letters and waiting retries count, so that a target or a consumer that takes none pushes back on
// publishers.
bool Queue::has_no_room_for(const Message& message) const {
  const auto replaced_bytes = messages_->would_replace(message);
  const std::uint64_t more_messages = (replaced_bytes ? 0 : 1) + held_count() + (retries_ ? retries_->count() : 0);
  // It may wrap round, and then wraps back.
  const std::uint64_t more_bytes = message.body_size() - replaced_bytes.value_or(0) +
                                   (held_ ? held_->letters().body_bytes() : 0) +
                                   (retries_ ? retries_->body_bytes() : 0);
  return exceeds_limits(more_messages, more_bytes) && !messages_->has_duplicate_of(message);
}

[[gnu::noinline]] bool Queue::enqueue(const MessagePtr& message) {
  if (refuses(*message)) {
    if (settings_.overflow == Overflow::reject_publish_dlx) dead_letter(message, DeathReason::maxlen);
    return false;
  }
  if (settings_.deduplicates && messages_->has_duplicate_of(*message)) {
    ++services_.statistics.duplicates;
    return true;
  }
  statistics_.traffic.add(Traffic::publish, services_.now);
  const Milliseconds ttl = std::min(settings_.message_ttl, message->expiration());
  Consumer* waiting = nullptr;
  if (messages_->empty()) {
    waiting = consumers_.next();
    const bool cannot_wait = ttl == Milliseconds::zero() || exceeds_limits(1, message->body_size());
    if (waiting == nullptr && cannot_wait) waiting = consumers_.last_resort();
  }
  if (waiting != nullptr && !waiting->acknowledges()) {
    if (settings_.conflates) messages_->note_passing(*message);
    waiting->deliver(message, {}, false);
    return true;
  }
  if (waiting == nullptr && ttl == Milliseconds::zero()) {
    messages_->note_passing(*message);
    services_.followups.catch_up(*this);
    dead_letter(message, DeathReason::expired);
    return true;
  }
  messages_->push(message, stores(*message), deadline_after(services_.now, ttl),
                  settings_.lane_for(message->priority()));
  if (waiting != nullptr) deliver_first(*waiting);
  // Consumers may have been waiting behind an overdue message that this one has replaced.
  if (must_drop_head() || (settings_.conflates && consumers_.count() > 0)) services_.followups.catch_up(*this);
  return true;
}

bool Queue::is_behind() {
  return !messages_->empty() && !services_.limits.expiry_suspended &&
         (must_drop_head() || messages_->first_is_overdue());
}

std::optional<Delivery> Queue::get() {
  mark_used();
  if (messages_->empty() || consumers_.are_paused()) return std::nullopt;
  return lend_first();
}

void Queue::acknowledge(const Receipt& receipt) {
  if (take_back(receipt)) messages_->settle(receipt);
}

void Queue::requeue(const Receipt& receipt, Requeue cause) {
  if (!take_back(receipt)) return;
  if (receipt.attempts() >= settings_.delivery_limit && cause != Requeue::interrupted &&
      !messages_->is_superseded(receipt))
    return discard(receipt, DeathReason::delivery_limit);
  if (const Backoff& backoff = settings_.backoff; backoff.applies_to(cause)) {
    return waiting_retries().add(
        receipt, backoff.wait(receipt.attempts_after_requeue(), std::uniform_real_distribution()(services_.random)));
  }
  messages_->requeue(receipt);
  services_.followups.catch_up(*this);
}

void Queue::reject(const Receipt& receipt) {
  if (take_back(receipt)) discard(receipt, DeathReason::rejected);
}

void Queue::purge() {
  if (retries_) retries_->purge();
  messages_->purge();
  if (held_) held_->erase_all();
}

void Queue::set_paused(bool paused) {
  consumers_.set_paused(paused);
  if (!paused) services_.followups.catch_up(*this);
}

void Queue::add_consumer(Consumer& consumer) {
  consumers_.add(consumer);
  mark_used();
  wake(consumer);
}

void Queue::remove_consumer(Consumer& consumer) {
  if (Consumer* successor = consumers_.remove(consumer)) wake(*successor);
  mark_used();
}

void Queue::wake(Consumer& consumer) {
  consumers_.wake(consumer);
  if (!messages_->empty()) services_.followups.catch_up(*this);
}

void Queue::mark_used() {
  services_.timers.arm(unused_timer_,
                       consumers_.count() > 0 ? never : deadline_after(services_.now, settings_.expires));
}

void Queue::catch_up() {
  if (must_drop_head()) {
    if (services_.followups.steps() >= services_.limits.work_per_slice / 4) return trim_later();
    // One at a time, so that each dead letter is routed before the next is read.
    drop_head();
    return services_.followups.catch_up(*this);
  }
  // An overdue message is left to its timer, which brings us back here.
  while (!messages_->empty() && !messages_->first_is_overdue()) {
    Consumer* consumer = consumers_.next();
    if (consumer == nullptr) break;
    deliver_first(*consumer);
  }
}

// One that was refused on arrival is still its publisher's.
bool Queue::hold_dead_letter(const MessagePtr& message, DeathReason reason) {
  const bool was_refused = reason == DeathReason::maxlen && settings_.overflow != Overflow::drop_head;
  if (!settings_.holds_dead_letters || was_refused || deleted_) return false;
  held_letters().hold(message, reason);
  return true;
}

// Messages that are already here keep their deadlines.
void Queue::apply_policy() {
  const QueueSettings before = std::exchange(settings_, host_.policies().settings_of(definition_));
  if (settings_.expires != before.expires) mark_used();
  if (must_drop_head()) trim_later();
}

void Queue::recover() {
  messages_->recover();
  if (must_drop_head()) trim_later();
}

void Queue::restore_page(storage::Id page_id, const storage::PageState& state) {
  if (state.lane >= HeldLetters::first_lane) return held_letters().restore(page_id, state);
  Page& page = messages_->restore(page_id, state);
  if (!state.waits.empty()) waiting_retries().restore(page, state.waits);
  if (must_drop_head()) trim_later();
}

void Queue::destroy() {
  deleted_ = true;
  messages_->erase_all();
  retries_.reset();
  if (held_) held_->erase_all();
  unused_timer_.cancel();
  trim_timer_.cancel();
  ListHook<Exclusive>::unlink();
  while (consumers_.count() > 0) {
    Consumer& consumer = consumers_.any();
    consumers_.remove(consumer);
    consumer.on_queue_deleted();
  }
}

std::unique_ptr<Backlog> Queue::make_backlog() {
  const auto on_expired = [this](MessagePtr message) {
    dead_letter(std::move(message), DeathReason::expired);
    services_.followups.catch_up(*this);
  };
  if (settings_.conflates) return std::make_unique<ConflatingList>(services_, id(), is_stored(), on_expired);
  using enum MessageList::Kind;
  const auto kind = settings_.newest_first ? newest_first : plain;
  return std::make_unique<MessageList>(services_, id(), on_expired, settings_.deduplicates ? deduplicating : kind);
}

HeldLetters& Queue::held_letters() {
  if (!held_) held_ = std::make_unique<HeldLetters>(*this);
  return *held_;
}

WaitingRetries& Queue::waiting_retries() {
  if (!retries_) retries_ = std::make_unique<WaitingRetries>(*this);
  return *retries_;
}

void Queue::trim_later() { services_.message_deadlines.arm(trim_timer_, services_.now); }

Delivery Queue::lend_first() {
  Delivery delivery = messages_->take_first();
  ++statistics_.unacknowledged;
  statistics_.unacknowledged_bytes += delivery.receipt.body_bytes;
  return delivery;
}

bool Queue::take_back(const Receipt& receipt) {
  --statistics_.unacknowledged;
  statistics_.unacknowledged_bytes -= receipt.body_bytes;
  return !deleted_;
}

void Queue::deliver_first(Consumer& consumer) {
  const Delivery delivery = lend_first();
  consumer.deliver(delivery.message, delivery.receipt, delivery.redelivered);
  if (!consumer.acknowledges()) acknowledge(delivery.receipt);
}

void Queue::drop_head() {
  Delivery first = messages_->take_surplus();
  messages_->settle(first.receipt);
  dead_letter(std::move(first.message), DeathReason::maxlen);
}

void Queue::discard(const Receipt& receipt, DeathReason reason) {
  dead_letter(settings_.dead_letter ? messages_->message(receipt) : nullptr, reason);
  messages_->settle(receipt);
}

void Queue::dead_letter(MessagePtr message, DeathReason reason) {
  Statistics& totals = services_.statistics;
  ++(settings_.dead_letter ? totals.dead_letters : totals.discards).at(static_cast<std::size_t>(reason));
  if (settings_.dead_letter) services_.followups.dead_letter(*this, std::move(message), reason);
}

}  // namespace leveret
