// The ways in which a queue's messages die, and where its dead letters wait.

#include "server/message/annotations.h"
#include "server/queues/queue.h"

namespace leveret {

void Queue::reject(const DeliveryHandle& handle, protocol::TableView failure) {
  if (end_delivery(handle)) discard(handle, DeathReason::rejected, failure);
}

// A unique or conflated key must be free as soon as its message is rejected, so such queues always reject at once.
void Queue::reject_soon(const DeliveryHandle& handle) {
  if (!end_delivery(handle)) return;
  const bool is_cold = !handle.page->is_in_memory(handle.slot) && !handle.page->is_large(handle.slot);
  if (!cold_rejections_) {
    if (!is_cold || !settings_.dead_letter || settings_.deduplicates || settings_.conflates)
      return discard(handle, DeathReason::rejected);
    cold_rejections_ = std::make_unique<ColdRejections>(*this);
    scheduler_.jobs().run_later([queue = QueuePtr(this)](Slice& slice) {
      if (!queue->cold_rejections_->advance(slice)) return false;
      queue->cold_rejections_.reset();
      return true;
    });
  }
  cold_rejections_->add(handle);
}

void Queue::finish_rejection(const DeliveryHandle& handle, MessagePtr message) {
  dead_letter(std::move(message), DeathReason::rejected);
  messages_->settle(handle);
}

bool Queue::finish_dead_lettering(Slice& slice) {
  return (!cold_rejections_ || cold_rejections_->advance(slice)) && (!pending_ || pending_->route_all(slice));
}

void Queue::drop_head() {
  Delivery first = messages_->take_for_overflow();
  messages_->settle(first.handle);
  dead_letter(std::move(first.message), DeathReason::maxlen);
}

void Queue::discard(const DeliveryHandle& handle, DeathReason reason, protocol::TableView failure) {
  MessagePtr message = settings_.dead_letter || host_.is_tracing() ? messages_->message(handle) : nullptr;
  if (message && !failure.empty()) message = with_failure_cause(*message, failure);
  dead_letter(std::move(message), reason);
  messages_->settle(handle);
}

void Queue::dead_letter(MessagePtr message, DeathReason reason) {
  if (!settings_.dead_letter || annotation::has(*message, annotation::trace))
    return note_drop(message, drop_for(reason));
  count_loss(reason);
  host_.add_dead_letter(*this, std::move(message), reason);
}

[[gnu::noinline]] void Queue::note_drop(const MessagePtr& message, DropReason reason) {
  count_loss(reason);
  if (host_.is_tracing()) host_.trace_drop(*this, *message, reason);
}

void Queue::refuse_arrival(const MessagePtr& message) {
  if (settings_.overflow == Overflow::reject_publish_dlx) return dead_letter(message, DeathReason::maxlen);
  note_drop(message, DropReason::refused);
}

// A message that was refused on arrival is never held, because its publisher is still responsible for it.
bool Queue::hold_dead_letter(const MessagePtr& message, DeathReason reason) {
  const bool was_refused = reason == DeathReason::maxlen && settings_.overflow != Overflow::drop_head;
  if (!settings_.holds_dead_letters || was_refused || deleted_) return false;
  held_letters().hold(message, reason);
  return true;
}

HeldLetters& Queue::held_letters() {
  if (!held_) held_ = std::make_unique<HeldLetters>(*this);
  return *held_;
}

PendingLetters& Queue::pending_letters() {
  if (!pending_) pending_ = std::make_unique<PendingLetters>(*this);
  return *pending_;
}

}  // namespace leveret
