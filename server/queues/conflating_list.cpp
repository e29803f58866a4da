#include "server/queues/conflating_list.h"

#include "server/message/annotations.h"
#include "server/paging/paging_context.h"
#include "storage/error.h"

namespace leveret {
namespace {

// A message that replaces another takes its rank, so the rest of the id is the low bits of how much newer it is.
MessageId id_of(const Stamp& stamp) {
  const std::uint64_t lead = stamp.revision - stamp.rank;
  return {static_cast<Lane>(lead >> 16U), stamp.rank, static_cast<Slot>(lead)};
}

// A marker's key is one of these bytes and a unique number.
constexpr char marker_prefix = '\xFF';
constexpr char barrier_prefix = '\xFE';

bool is_key_of_barrier(std::string_view key) {
  return key.front() == barrier_prefix && key.size() <= static_cast<std::uint8_t>(barrier_prefix);
}

}  // namespace

ConflatingList::ConflatingList(PagingContext& paging, Usage& usage, storage::Id queue_id, bool durable,
                               ExpiryHandler on_expired)
    : paging_(paging),
      on_expired_(std::move(on_expired)),
      newest_(paging, queue_id, durable),
      copies_(paging, usage_of_copies_, queue_id, nullptr) {
  newest_.count_in(usage);
  newest_.orders().keep_ranks_in_order();
}

// A replacement keeps its place but is a new message, so this can only be the age of what is next in line.
TimePoint ConflatingList::oldest_arrival() {
  const KeptMessage* first = newest_.orders().lowest_rank();
  return std::min(copies_.oldest_arrival(), first != nullptr ? first->put_at() : never);
}

void ConflatingList::push(const MessagePtr& message, bool durable, TimePoint deadline, Lane) {
  const std::string_view key = key_of(*message);
  const std::uint64_t revision = newest_.next_revision();
  const KeptMessage* old = newest_.find(key);
  const bool replaces = old != nullptr && !old->is_set_aside();
  if (replaces) uncount(*old);
  if (is_key_of_barrier(key)) barrier_rank_ = revision;
  const bool takes_its_place = replaces && old->stamp().rank > barrier_rank_;
  put(key, message, {revision, takes_its_place ? old->stamp().rank : revision, deadline, 0, !durable});
}

std::optional<std::uint64_t> ConflatingList::would_replace(const Message& message) const {
  const KeptMessage* old = newest_.find(key_of(message));
  return old != nullptr && !old->is_set_aside() ? std::optional(old->body_bytes()) : std::nullopt;
}

MessagePtr ConflatingList::replaced_by(const Message& message) {
  const KeptMessage* old = newest_.find(key_of(message));
  return old != nullptr && !old->is_set_aside() ? newest_.message(*old) : nullptr;
}

void ConflatingList::note_bypass(const Message& message) {
  if (const KeptMessage* old = newest_.size() > 0 ? newest_.find(key_of(message)) : nullptr) erase(*old);
}

bool ConflatingList::first_is_overdue() {
  return newest_.orders().lowest_rank()->deadline() <= paging_.scheduler.now();
}

Delivery ConflatingList::take_first() {
  const KeptMessage& entry = *newest_.orders().lowest_rank();
  const std::uint32_t attempts = entry.stamp().attempts;
  copies_.push(newest_.message(entry), false, never, 0);
  Delivery delivery = copies_.take_first();
  if (attempts > 0) delivery.handle.page->set_attempts(delivery.handle.slot, attempts);
  delivery.redelivered = attempts > 0 || paging_.store.revision_predates_crash(entry.revision());
  outstanding_[{delivery.handle.page, delivery.handle.slot}] = {entry.key(), entry.revision()};
  uncount(entry);
  KeptOrders::set_aside(entry);
  return delivery;
}

bool ConflatingList::peek(PeekCursor& cursor, const Viewer& view) {
  std::size_t skipped = 0;
  for (const KeptMessage* entry = newest_.orders().first_rank_from(cursor.last ? cursor.last->number + 1 : 0);
       entry != nullptr; entry = newest_.orders().next_rank(*entry)) {
    cursor.last = {.number = entry->stamp().rank};
    if (cursor.to_skip == 0) {
      if (!view(peek_at(*entry))) return false;
    } else {
      --cursor.to_skip;
      if (++skipped == most_steps_skipped) return false;
    }
  }
  return true;
}

bool ConflatingList::is_ready(const MessageId& id) {
  const KeptMessage* entry = newest_.orders().first_rank_from(id.number);
  return entry != nullptr && id_of(entry->stamp()) == id;
}

std::optional<PeekedMessage> ConflatingList::find(const MessageId& id) {
  return is_ready(id) ? std::optional(peek_at(*newest_.orders().first_rank_from(id.number))) : std::nullopt;
}

void ConflatingList::remove(const MessageId& id) { erase(*newest_.orders().first_rank_from(id.number)); }

PeekedMessage ConflatingList::peek_at(const KeptMessage& entry) const {
  const Stamp stamp = entry.stamp();
  return {id_of(stamp), newest_.message(entry), stamp.attempts, stamp.deadline};
}

void ConflatingList::settle(const DeliveryHandle& handle) {
  if (const KeptMessage* entry = end_delivery(handle)) erase(*entry);
  copies_.settle(handle);
}

void ConflatingList::requeue(const DeliveryHandle& handle) {
  if (const KeptMessage* entry = end_delivery(handle)) {
    Stamp stamp = entry->stamp();
    stamp.attempts = handle.attempts_after_requeue();
    put(entry->key(), newest_.message(*entry), stamp);
  }
  copies_.settle(handle);
}

// With nothing set aside, dropping the whole journal is far cheaper than recording an erasure for each key.
std::uint64_t ConflatingList::start_purge() {
  if (count_ == newest_.size()) {
    newest_.erase_all();
    count_ = body_bytes_ = 0;
  }
  return newest_.next_revision();
}

bool ConflatingList::purge(std::uint64_t mark, Slice& slice) {
  while (!empty() && newest_.orders().lowest_rank()->stamp().rank < mark) {
    if (!slice.take_step()) return false;
    erase(*newest_.orders().lowest_rank());
  }
  return true;
}

void ConflatingList::erase_all() {
  newest_.erase_all();
  copies_.erase_all();
  outstanding_.clear();
  count_ = body_bytes_ = 0;
}

void ConflatingList::recover() {
  newest_.recover();
  for (std::size_t index = 0; index < newest_.end_index(); ++index) {
    if (const KeptMessage* entry = newest_.at_index(index); entry != nullptr && is_key_of_barrier(entry->key()))
      barrier_rank_ = std::max(barrier_rank_, entry->stamp().rank);
  }
  count_ = newest_.size();
  body_bytes_ = newest_.body_bytes();
  arm_for(newest_.orders().earliest_deadline());
}

Page& ConflatingList::restore(storage::Id, const storage::PageState&) {
  throw storage::Error("a conflating queue has a stored page");
}

// A key starts with the length of the exchange's name. A marker gets a unique key that is shorter than its first byte
// claims, so it cannot collide with a message's key.
std::string_view ConflatingList::key_of(const Message& message) const {
  if (annotation::has(message, annotation::marker)) {
    const char prefix = annotation::has(message, annotation::barrier) ? barrier_prefix : marker_prefix;
    return key_ = prefix + std::to_string(paging_.store.next_revision());
  }
  const auto [exchange, key] = annotation::conflation_key(message);
  key_.assign(1, static_cast<char>(exchange.size()));
  return key_.append(exchange).append(key);
}

void ConflatingList::put(std::string_view key, const MessagePtr& message, const Stamp& stamp) {
  arm_for(&newest_.put(key, message, stamp));
  ++count_;
  body_bytes_ += message->body_size();
}

void ConflatingList::uncount(const KeptMessage& entry) {
  --count_;
  body_bytes_ -= entry.body_bytes();
}

void ConflatingList::erase(const KeptMessage& entry) {
  if (!entry.is_set_aside()) uncount(entry);
  newest_.erase(entry);
}

const KeptMessage* ConflatingList::entry_delivered(const DeliveryHandle& handle) const {
  const Outstanding& delivered = outstanding_.at({handle.page, handle.slot});
  const KeptMessage* entry = newest_.find(delivered.key);
  return entry != nullptr && entry->revision() == delivered.revision ? entry : nullptr;
}

const KeptMessage* ConflatingList::end_delivery(const DeliveryHandle& handle) {
  const KeptMessage* entry = entry_delivered(handle);
  outstanding_.erase({handle.page, handle.slot});
  return entry;
}

void ConflatingList::arm_for(const KeptMessage* entry) {
  const TimePoint deadline = entry != nullptr ? std::max(entry->deadline(), paging_.scheduler.now()) : never;
  if (deadline < due()) paging_.scheduler.message_deadlines().arm(*this, deadline);
}

void ConflatingList::on_due(TimePoint) {
  if (const KeptMessage* entry = newest_.orders().earliest_deadline();
      entry != nullptr && entry->deadline() <= paging_.scheduler.now()) {
    MessagePtr message = newest_.message(*entry);
    erase(*entry);
    on_expired_(std::move(message));
  }
  arm_for(newest_.orders().earliest_deadline());
}

}  // namespace leveret
