#include "server/queues/queue.h"

#include <utility>

#include "server/queues/conflating_list.h"
#include "server/queues/lanes.h"
#include "server/queues/purge.h"

namespace leveret {

Queue::Queue(QueueHost& host, storage::Id id, QueueDefinition definition, QueueOwner* exclusive_owner)
    : Destination(Kind::queue, id, definition.durable && exclusive_owner == nullptr),
      host_(host),
      scheduler_(host.paging().scheduler),
      definition_(std::move(definition)),
      settings_(host.settings_of(definition_)),
      exclusive_owner_(exclusive_owner),
      messages_(make_backlog()),
      consumers_(settings_.single_active_consumer),
      unused_timer_([this] { host_.remove_queue(*this); }),
      catch_up_timer_([this] { catch_up_soon(); }) {
  if (settings_.is_stream)
    stream_ = std::make_unique<Stream>(host.paging(), host.usage(), id, consumers_, settings_.retention);
  if (exclusive_owner != nullptr) exclusive_owner->push_back(*this);
  mark_used();
}

protocol::MaybeError Queue::check_not_stream(std::string_view operation) const {
  if (!stream_) return std::nullopt;
  return refuse(protocol::ReplyCode::not_implemented, "{} not supported by stream queues {}", operation,
                host_.describe("queue", name()));
}

[[gnu::noinline]] void Queue::admit(const MessagePtr& message) {
  if (settings_.deduplicates && messages_->has_duplicate_of(*message)) {
    note_drop(message, DropReason::duplicate);
    return;
  }
  statistics_.traffic.add(Traffic::publish, scheduler_.now());
  if (stream_) [[unlikely]] {
    stream_->append(*message);
    return;
  }
  const Milliseconds ttl = std::min(settings_.message_ttl, message->expiration());
  Consumer* waiting = nullptr;
  if (messages_->empty()) {
    waiting = consumers_.next();
    const bool cannot_wait = ttl == Milliseconds::zero() || exceeds_limits(1, message->body_size());
    if (waiting == nullptr && cannot_wait) waiting = consumers_.next_with_spare_room();
  }
  if (waiting != nullptr && !waiting->acknowledges()) {
    if (settings_.conflates) messages_->note_bypass(*message);
    waiting->deliver(message, {}, false);
    return;
  }
  if (waiting == nullptr && ttl == Milliseconds::zero()) {
    messages_->note_bypass(*message);
    catch_up_soon();
    dead_letter(message, DeathReason::expired);
    return;
  }
  const MessagePtr replaced = settings_.conflates && host_.is_tracing() ? messages_->replaced_by(*message) : nullptr;
  const std::uint64_t count_before = messages_->count();
  messages_->push(message, stores(*message), deadline_after(scheduler_.now(), ttl),
                  settings_.lane_for(message->priority()));
  if (messages_->count() == count_before) note_drop(replaced, DropReason::conflated);
  if (waiting != nullptr) deliver_first(*waiting);
  // Consumers may have been waiting behind an overdue message that this one has replaced.
  if (must_drop_head() || (settings_.conflates && consumers_.count() > 0)) catch_up_soon();
}

void Queue::enqueue_all(std::span<const MessagePtr> messages) {
  if (Consumer* consumer = straight_consumer(); consumer != nullptr && consumer->deliver_all(messages))
    return statistics_.traffic.add(Traffic::publish, scheduler_.now(), messages.size());
  for (const MessagePtr& message : messages) std::ignore = enqueue(message);
}

Consumer* Queue::straight_consumer() {
  const bool is_plain =
      settings_.overflow == Overflow::drop_head && !settings_.deduplicates && !settings_.conflates && !stream_;
  if (!is_plain || !messages_->empty() || consumers_.count() != 1 || consumers_.any().acknowledges()) return nullptr;
  return consumers_.next();
}

bool Queue::must_catch_up() {
  if (suspensions_ > 0) return true;
  return !messages_->empty() && !host_.paging().limits.expiry_suspended &&
         (must_drop_head() || messages_->first_is_overdue());
}

std::optional<Delivery> Queue::get() {
  mark_used();
  if (messages_->empty() || consumers_.are_paused()) return std::nullopt;
  return take_for_delivery();
}

void Queue::acknowledge(const DeliveryHandle& handle) {
  if (end_delivery(handle)) messages_->settle(handle);
}

void Queue::requeue(const DeliveryHandle& handle, Requeue cause, protocol::TableView failure) {
  if (!end_delivery(handle)) return;
  if (handle.attempts() >= settings_.delivery_limit && cause != Requeue::interrupted &&
      !messages_->is_superseded(handle))
    return discard(handle, DeathReason::delivery_limit, failure);
  if (const Backoff& backoff = settings_.backoff; backoff.applies_to(cause)) {
    return waiting_retries().add(handle, backoff.wait(handle.attempts_after_requeue(), host_.random_fraction()));
  }
  messages_->requeue(handle);
  catch_up_soon();
}

void Queue::purge() { scheduler_.jobs().run(Purge(*this), {.suspends_queues = true}); }

std::vector<Backlog*> Queue::undelivered_lists() {
  std::vector<Backlog*> lists{messages_.get()};
  if (held_) lists.push_back(&held_->letters());
  if (awaiting_room_) lists.push_back(awaiting_room_.get());
  return lists;
}

void Queue::resume() {
  if (--suspensions_ == 0 && !deleted_) catch_up_soon();
}

void Queue::set_paused(bool paused) {
  consumers_.set_paused(paused);
  if (paused) return;
  if (!stream_) return catch_up_soon();
  for (const Consumer& consumer : consumers_.all()) stream_->wake(consumer);
}

void Queue::add_consumer(Consumer& consumer) {
  consumers_.add(consumer);
  mark_used();
  wake(consumer);
}

void Queue::remove_consumer(Consumer& consumer) {
  if (stream_) stream_->remove_reader(consumer);
  if (Consumer* successor = consumers_.remove(consumer)) wake(*successor);
  mark_used();
}

void Queue::wake(Consumer& consumer) {
  if (stream_) return stream_->wake(consumer);
  consumers_.wake(consumer);
  if (!messages_->empty()) catch_up_soon();
}

void Queue::mark_used() {
  scheduler_.timers().arm(unused_timer_,
                          consumers_.count() > 0 ? never : deadline_after(scheduler_.now(), settings_.expires));
}

void Queue::on_follow_up() {
  if (suspensions_ > 0) return;
  Followups& followups = scheduler_.followups();
  const bool has_waiting = awaiting_room_count() > 0;
  if (must_drop_head() || has_waiting) {
    if (followups.steps_in_this_run() >= scheduler_.work_per_timer_slice() || followups.is_out_of_time())
      return catch_up_later();
  }
  if (must_drop_head()) {
    // Messages are dropped one at a time, so that each dead letter is routed before the next is read.
    drop_head();
    return catch_up_soon();
  }
  deliver_what_fits();
  if (has_waiting) admit_one_awaiting_room();
}

// An overdue message is left to its timer, which has the queue catch up again.
void Queue::deliver_what_fits() {
  for (std::size_t delivered = 0; !messages_->empty() && !messages_->first_is_overdue(); ++delivered) {
    // This uses timers(), not message_deadlines(), because deliveries must not wait for the disk.
    if (delivered > 1 && scheduler_.followups().is_out_of_time())
      return scheduler_.timers().arm(catch_up_timer_, scheduler_.now());
    Consumer* consumer = consumers_.next();
    if (consumer == nullptr) return;
    deliver_first(*consumer);
  }
}

// Messages that are already in the queue keep their deadlines.
void Queue::apply_policy() {
  const QueueSettings before = std::exchange(settings_, host_.settings_of(definition_));
  if (stream_) stream_->set_retention(settings_.retention);
  if (settings_.expires != before.expires) mark_used();
  if (must_drop_head() || awaiting_room_count() > 0) catch_up_later();
}

void Queue::recover() {
  if (stream_) return stream_->recover();
  messages_->recover();
  if (must_drop_head()) catch_up_later();
}

void Queue::restore_page(storage::Id page_id, const storage::PageState& state) {
  if (state.lane >= lane::awaiting_room) {
    awaiting_room().restore(page_id, state);
    return catch_up_later();
  }
  if (state.lane >= lane::pending_letters) return pending_letters().restore(page_id, state);
  if (state.lane >= lane::held_letters) return held_letters().restore(page_id, state);
  Page& page = messages_->restore(page_id, state);
  if (!state.waits.empty()) waiting_retries().restore(page, state.waits);
  if (must_drop_head()) catch_up_later();
}

void Queue::destroy() {
  deleted_ = true;
  for (Backlog* list : undelivered_lists()) list->erase_all();
  retries_.reset();
  if (stream_) stream_->erase_all();
  unused_timer_.cancel();
  catch_up_timer_.cancel();
  ListHook<Exclusive>::unlink();
  while (!watchers_.empty()) take_first(watchers_).on_queue_destroyed();
}

void Queue::cancel_any_consumer() {
  Consumer& consumer = consumers_.any();
  remove_consumer(consumer);
  consumer.on_queue_deleted();
}

void Queue::disown() {
  static const QueueOwner nobody;
  exclusive_owner_ = &nobody;
  ListHook<Exclusive>::unlink();
}

std::unique_ptr<Backlog> Queue::make_backlog() {
  const auto on_expired = [this](MessagePtr message) {
    dead_letter(std::move(message), DeathReason::expired);
    catch_up_soon();
  };
  if (settings_.conflates)
    return std::make_unique<ConflatingList>(host_.paging(), host_.usage(), id(), is_stored(), on_expired);
  using enum PagedBacklog::Kind;
  const auto kind = settings_.newest_first ? newest_first : plain;
  return std::make_unique<PagedBacklog>(host_.paging(), host_.usage(), id(), on_expired,
                                        settings_.deduplicates ? deduplicating : kind);
}

WaitingRetries& Queue::waiting_retries() {
  if (!retries_) retries_ = std::make_unique<WaitingRetries>(*this);
  return *retries_;
}

void Queue::catch_up_later() {
  if (catch_up_timer_.due() == never) scheduler_.message_deadlines().arm(catch_up_timer_, scheduler_.now());
}

void Queue::catch_up_soon() { scheduler_.followups().add(*this, Followups::Stage::queues); }

Delivery Queue::take_for_delivery() {
  Delivery delivery = messages_->take_first();
  ++statistics_.unacknowledged;
  statistics_.unacknowledged_bytes += delivery.handle.body_bytes;
  note_room();
  return delivery;
}

bool Queue::end_delivery(const DeliveryHandle& handle) {
  if (stream_) return false;
  --statistics_.unacknowledged;
  statistics_.unacknowledged_bytes -= handle.body_bytes;
  return !deleted_;
}

void Queue::deliver_first(Consumer& consumer) {
  const Delivery delivery = take_for_delivery();
  consumer.deliver(delivery.message, delivery.handle, delivery.redelivered);
  if (!consumer.acknowledges()) acknowledge(delivery.handle);
}

}  // namespace leveret
