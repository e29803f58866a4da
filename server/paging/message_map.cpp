#include "server/paging/message_map.h"

#include <boost/container/static_vector.hpp>
#include <tuple>

#include "server/base/prefetch.h"
#include "server/paging/paging_context.h"

namespace leveret {
namespace {

using RecordKind = storage::JournalRecord::Kind;

// This bounds what writing the postponed keys adds to one commit.
constexpr std::size_t most_postponed_bytes = 2U << 20U;

storage::Space journal_space(MessageMap::Content content, bool durable) {
  using enum storage::Space;
  if (content == MessageMap::Content::deletions) return durable ? deletion_block : spilled_deletion_block;
  return durable ? journal_block : spilled_journal_block;
}

}  // namespace

MessageMap::MessageMap(PagingContext& paging, storage::Id owner, bool durable, Content content)
    : paging_(paging),
      store_(paging.store),
      durable_(durable),
      journal_(store_, journal_space(content, durable), owner, paging.limits.journal, [this](std::string_view key) {
        KeptMessage* entry = find_entry(key);
        return entry != nullptr ? &entry->place_ : nullptr;
      }) {}

MessageMap::~MessageMap() {
  while (!resident_.empty()) set_resident(resident_.front(), nullptr);
}

MessagePtr MessageMap::message(const KeptMessage& entry) const {
  if (entry.message_) return entry.message_;

  const std::uint64_t reads_before = store_.cache_misses();
  const storage::Value stored = journal_.read(entry.place_);
  paging_.scheduler.count_work((store_.cache_misses() - reads_before) * paging_.limits.work_per_read);
  const storage::JournalRecord record = storage::JournalReader::read_alone(stored.bytes);
  return entry.blob_ != 0 ? paging_.large_messages.load({entry.blob_, record.value}) : message_in(record);
}

MessagePtr MessageMap::message_in(const storage::JournalRecord& record) const {
  if (record.properties.empty()) return Message::from_image(record.value);
  return Message::from_stored({exchange_, record.key, record.properties, {}}, record.value);
}

[[gnu::flatten]] void MessageMap::prefetch_keys(std::span<const std::string_view> keys) const {
  boost::container::static_vector<const KeptMessage*, most_keys_prefetched> likely;
  for (const std::string_view key : keys) {
    const auto found = entries_.find(HashOnly{hash_of(key)});
    if (found != entries_.end()) prefetch(likely.emplace_back(&slab_[found->index]), sizeof(KeptMessage));
  }
  for (const KeptMessage* entry : likely) entry->prefetch_parts();
}

[[gnu::flatten]] const KeptMessage& MessageMap::put(std::string_view key, const MessagePtr& message,
                                                    const Stamp& stamp) {
  KeptMessage& entry = stamp_entry(key, message->body_size(), stamp);
  entry.put_at_ = paging_.scheduler.now();
  set_resident(entry, message);
  if (entry.unwritten_at_ >= KeptMessage::only_in_memory) {
    entry.unwritten_at_ = KeptMessage::only_in_memory;
    // A transient message is written too if it must take the place of a record.
    if (durable_ && (!stamp.transient || entry.place_.block != nullptr)) {
      list_unwritten(entry);
      store_.defer(*this, key.size() + message->image_size());
    }
  }
  if (postponed_bytes_ > 0) [[unlikely]]
    write_postponed();
  enforce_budget();
  return entry;
}

[[gnu::flatten]] const KeptMessage& MessageMap::put_postponed(std::string_view key, const MessagePtr& message,
                                                              const Stamp& stamp, TimePoint put_at) {
  KeptMessage& entry = stamp_entry(key, message->body_size(), stamp);
  const bool is_listed = entry.unwritten_at_ < KeptMessage::only_in_memory;
  const std::size_t size_before = is_listed ? entry.message_->image_size() : 0;
  entry.put_at_ = put_at;
  set_resident(entry, message);
  if (!is_listed) entry.unwritten_at_ = KeptMessage::only_in_memory;
  if (durable_) {
    if (!is_listed) list_unwritten(entry);
    last_change_ = store_.open_commit();
    postponed_bytes_ = std::max(postponed_bytes_, size_before) - size_before + message->image_size();
    if (postponed_bytes_ > most_postponed_bytes) write_postponed();
  }
  enforce_budget();
  return entry;
}

void MessageMap::write_postponed() {
  if (postponed_bytes_ == 0) return;
  last_change_ = store_.open_commit();
  store_.defer(*this, std::exchange(postponed_bytes_, 0));
}

void MessageMap::erase(const KeptMessage& entry) {
  auto& own = const_cast<KeptMessage&>(entry);
  write_postponed();
  if (own.place_.block != nullptr) {
    if (durable_) last_change_ = store_.open_commit();
    store_.defer(*this, own.key().size());
  }
  paging_.large_messages.release(own.blob_);
  journal_.erase(own.key(), own.place_);
  forget(own);
}

const KeptMessage* MessageMap::next_changed(std::size_t index, std::uint64_t revision) const {
  for (std::size_t group = index / entries_per_group; group < newest_revisions_.size(); ++group) {
    if (newest_revisions_[group] <= revision) continue;
    for (index = std::max(index, group * entries_per_group); index < (group + 1) * entries_per_group; ++index) {
      if (const KeptMessage* entry = slab_.at(index); entry != nullptr && entry->revision() > revision) return entry;
    }
  }
  return nullptr;
}

void MessageMap::set_rank(const KeptMessage& entry, std::uint64_t rank) {
  Stamp stamp = entry.stamp();
  stamp.rank = rank;
  orders_.stamp(const_cast<KeptMessage&>(entry), stamp);
}

void MessageMap::limit_age(Milliseconds limit) {
  if (limit > age_limit_ && age_limit_ < longest_wait)
    expired_through_ = std::max(expired_through_, paging_.scheduler.now() - age_limit_);
  age_limit_ = limit;
}

void MessageMap::recover() {
  journal_.recover([this](const storage::JournalRecord& record, storage::Journal::Place place) {
    if (record.kind != RecordKind::value) {
      KeptMessage* erased = find_entry(record.key);
      if (erased == nullptr) return;
      journal_.release(erased->place_);
      return forget(*erased);
    }
    KeptMessage& entry = stamp_entry(record.key, record.body_bytes,
                                     {record.revision, record.rank, from_stored(record.deadline), record.attempts});
    journal_.release(entry.place_);
    entry.place_ = place;
    entry.put_at_ = from_stored(record.put_at);
    entry.blob_ = record.blob;
    const bool has_room = paging_.value_budget.resident_bytes < paging_.limits.resident_value_bytes;
    set_resident(entry, record.blob == 0 && has_room ? message_in(record) : nullptr);
  });
  for (const Handle& handle : entries_) paging_.large_messages.claim(slab_[handle.index].blob_);
}

// The entries of an emptied map, which a job frees. If the broker crashes first, recovery drops their blobs.
struct MessageMap::Erased {
  Slab<KeptMessage> slab;
  KeptOrders orders;
  List<KeptMessage> resident;
};

void MessageMap::erase_all() {
  journal_.erase_all();
  unwritten_.clear();
  postponed_bytes_ = 0;
  newest_revisions_ = {};
  body_bytes_ = 0;
  usage_.set(0, 0);
  if (entries_.empty()) return;

  auto erased = std::make_unique<Erased>();
  erased->slab = std::exchange(slab_, {});
  erased->orders.swap_members(orders_);
  erased->resident.swap(resident_);
  entries_ = decltype(entries_)();
  resident_count_ = 0;
  paging_.value_budget.resident_bytes -= std::exchange(resident_bytes_, 0);
  ListHook<ValueBudget>::unlink();

  paging_.scheduler.jobs().run([erased = std::move(erased), &large_messages = paging_.large_messages](Slice& slice) {
    while (erased->slab.end() > 0 && slice.take_step()) {
      if (KeptMessage* entry = erased->slab.at(erased->slab.end() - 1)) large_messages.release(entry->blob_);
      erased->slab.pop_back();
    }
    return erased->slab.end() == 0;
  });
}

KeptMessage& MessageMap::stamp_entry(std::string_view key, std::size_t body_bytes, const Stamp& stamp) {
  KeptMessage* entry = find_entry(key);
  if (entry == nullptr) {
    entry = &slab_.emplace(key);
    entries_.insert({hash_of(key), entry->index_});
    if (entry->index_ / entries_per_group == newest_revisions_.size()) newest_revisions_.push_back(0);
  }
  std::uint64_t& newest = newest_revisions_[entry->index_ / entries_per_group];
  newest = std::max(newest, stamp.revision);
  body_bytes_ += body_bytes - std::exchange(entry->body_bytes_, static_cast<std::uint32_t>(body_bytes));
  usage_.set(size(), body_bytes_);
  orders_.stamp(*entry, stamp);
  return *entry;
}

void MessageMap::list_unwritten(KeptMessage& entry) {
  entry.unwritten_at_ = static_cast<std::uint32_t>(unwritten_.size());
  unwritten_.push_back(&entry);
  last_change_ = store_.open_commit();
}

void MessageMap::forget(KeptMessage& entry) {
  mark_written(entry);
  set_resident(entry, nullptr);
  body_bytes_ -= entry.body_bytes_;
  entries_.erase(Handle{hash_of(entry.key()), entry.index_});
  slab_.erase(entry.index_);
  usage_.set(size(), body_bytes_);
}

void MessageMap::set_resident(KeptMessage& entry, MessagePtr message) {
  ValueBudget& budget = paging_.value_budget;
  const std::size_t growth = (message ? message->footprint() : 0) - (entry.message_ ? entry.message_->footprint() : 0);
  resident_bytes_ += growth;
  resident_count_ += std::size_t{message != nullptr} - std::size_t{entry.message_ != nullptr};
  budget.resident_bytes += growth;
  entry.message_ = std::move(message);
  if (entry.message_) {
    enlist(resident_, entry);
    enlist(budget.maps, *this);
  } else {
    entry.unlink();
    if (resident_.empty()) ListHook<ValueBudget>::unlink();
  }
}

// Leaves a null in `unwritten_`, so that the other entries are still written in the order in which they changed.
void MessageMap::mark_written(KeptMessage& entry) {
  const std::uint32_t position = std::exchange(entry.unwritten_at_, KeptMessage::written);
  if (position < KeptMessage::only_in_memory) unwritten_[position] = nullptr;
}

bool MessageMap::has_implied_address(const Message& message, std::string_view key) const {
  return protocol::same_bytes(message.exchange(), exchange_) && protocol::same_bytes(message.routing_key(), key) &&
         message.annotations().empty() && !paging_.is_large(message);
}

[[gnu::noinline, gnu::flatten]] void MessageMap::write(KeptMessage& entry) {
  mark_written(entry);
  const Stamp stamp = entry.stamp();
  storage::JournalRecord record{entry.key(),
                                stamp.transient ? RecordKind::transient_value : RecordKind::value,
                                stamp.revision,
                                stamp.rank,
                                to_stored(stamp.deadline),
                                to_stored(entry.put_at_),
                                stamp.attempts,
                                entry.body_bytes_};
  if (const Message& message = *entry.message_; has_implied_address(message, entry.key())) {
    record.properties = message.properties();
    record.value = message.body();
  } else {
    std::tie(record.blob, record.value) = paging_.stored_form_under_key(message);
  }
  paging_.large_messages.release(entry.blob_);
  entry.blob_ = record.blob;
  journal_.release(entry.place_);
  entry.place_ = journal_.append(record);
}

void MessageMap::write_deferred() {
  const auto at = [this](std::size_t position) {
    return position < unwritten_.size() ? unwritten_[position] : nullptr;
  };
  for (std::size_t position = 0; position < unwritten_.size(); ++position) {
    prefetch(at(position + 2 * prefetch_lead), sizeof(KeptMessage));
    if (const KeptMessage* soon = at(position + prefetch_lead)) soon->prefetch_parts();
    if (KeptMessage* entry = at(position)) write(*entry);
  }
  unwritten_.clear();
  postponed_bytes_ = 0;
  journal_.flush();
}

// A full map evicts a message for each new one, and the oldest have long left the processor's cache.
void MessageMap::prefetch_next_evicted() const {
  if (resident_count_ < 3) return;
  const auto next = resident_.begin();
  next->prefetch_parts();
  prefetch(&*std::next(next, 2), sizeof(KeptMessage));
}

// The maps take turns to give up their oldest resident message.
void MessageMap::enforce_budget() {
  ValueBudget& budget = paging_.value_budget;
  while (budget.resident_bytes > paging_.limits.resident_value_bytes) {
    MessageMap& map = take_first(budget.maps);
    budget.maps.push_back(map);
    KeptMessage& entry = map.resident_.front();
    if (entry.unwritten_at_ != KeptMessage::written) {
      map.write(entry);
      store_.defer(map, 0);
    }
    map.set_resident(entry, nullptr);
    map.prefetch_next_evicted();
  }
}

}  // namespace leveret
