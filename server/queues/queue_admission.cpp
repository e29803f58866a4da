// The parts of Queue that decide whether a message fits, and that keep messages which are awaiting room.

#include "server/message/annotations.h"
#include "server/queues/lanes.h"
#include "server/queues/queue.h"

namespace leveret {

// Held dead letters and waiting retries count towards the limits, so a stuck target or consumer slows publishers.
bool Queue::lacks_room_for(const Message& message, bool counts_held) const {
  const PagedBacklog* held = held_ && counts_held ? &held_->letters() : nullptr;
  const auto replaced_bytes = messages_->would_replace(message);
  const std::uint64_t more_messages = (replaced_bytes ? 0 : 1) + (held != nullptr ? held->count() : 0) + retry_count();
  // The unsigned subtraction may wrap around. Adding the backlog's bytes in exceeds_limits() undoes that.
  const std::uint64_t more_bytes = message.body_size() - replaced_bytes.value_or(0) +
                                   (held != nullptr ? held->body_bytes() : 0) + (retries_ ? retries_->body_bytes() : 0);
  return exceeds_limits(more_messages, more_bytes);
}

// A letter that is coming back does not compete with the queue's held letters, nor with the messages that wait behind
// them. Otherwise the queues of a retry loop could fill up with held letters, and refuse each other's for ever.
bool Queue::refuses_dead_letter(const Message& letter) const {
  if (!refuses(letter)) return false;
  return held_count() == 0 || !has_ever_died_in(letter, name()) || lacks_room_for(letter, false);
}

// A durable cache keeps its values through a restart and never sends them again, so the queue must store them too.
[[gnu::noinline]] bool Queue::is_durable_value(const Message& message) const {
  return host_.is_durable_cache(annotation::conflation_key(message).first);
}

std::optional<std::string_view> Queue::would_lose(const Message& message) const {
  if (is_being_removed()) return "is being deleted";
  if (messages_->has_duplicate_of(message)) return "has a duplicate of it";
  if (messages_->would_replace(message)) return "has a message with its key, which it would replace";
  if (refuses(message) || exceeds_limits(1, message.body_size())) return "is full";
  if (std::min(settings_.message_ttl, message.expiration()) == Milliseconds::zero()) return "would expire it at once";
  return std::nullopt;
}

bool Queue::enqueue_when_room(const MessagePtr& message) {
  const bool dead_letters_refusals = settings_.overflow == Overflow::reject_publish_dlx && settings_.dead_letter;
  const bool must_wait = (awaiting_room_count() > 0 || refuses(*message)) && !messages_->has_duplicate_of(*message);
  if (!must_wait || dead_letters_refusals || !could_fit(*message)) return enqueue(message);
  awaiting_room().push(message, stores(*message), never, lane::awaiting_room);
  return true;
}

PagedBacklog& Queue::awaiting_room() {
  if (!awaiting_room_) awaiting_room_ = std::make_unique<PagedBacklog>(host_.paging(), host_.usage(), id(), nullptr);
  return *awaiting_room_;
}

void Queue::admit_one_awaiting_room() {
  const Delivery first = awaiting_room_->take_first();
  const bool is_refused = settings_.overflow != Overflow::drop_head && lacks_room_for(*first.message) &&
                          !messages_->has_duplicate_of(*first.message);
  // A policy may have lowered the limit since the message came.
  if (is_refused && could_fit(*first.message)) return awaiting_room_->put_back(first.handle);
  awaiting_room_->settle(first.handle);
  if (is_refused) {
    refuse_arrival(first.message);
  } else {
    admit(first.message);
  }
  catch_up_soon();
}

}  // namespace leveret
