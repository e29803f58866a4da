#include "server/broker/message_map.h"

#include "server/broker/services.h"

namespace leveret {
namespace {

// Such a message is stored once, as a large one is, and not again under each of its CC and BCC keys.
bool has_many_keys(const Message& message) { return message.annotations().bytes().size() > 512; }

}  // namespace

MessageMap::MessageMap(Services& services, storage::Id owner, bool durable)
    : services_(services),
      durable_(durable),
      journal_(services.store, durable ? storage::Space::journal_block : storage::Space::spilled_journal_block, owner,
               services.limits.journal, [this](std::string_view key) {
                 Entry* entry = find(key);
                 return entry != nullptr ? &entry->place : nullptr;
               }) {}

MessageMap::~MessageMap() {
  while (!resident_.empty()) hold(resident_.front(), nullptr);
}

void MessageMap::put(std::string_view key, const MessagePtr& message) {
  Entry& entry = find_or_add(key);
  hold(entry, message);
  if (std::exchange(entry.written, false) && durable_) {
    changed_.push_back(&entry);
    services_.store.defer(*this, key.size() + message->image().size());
  }
  enforce_budget();
}

MessagePtr MessageMap::get(std::string_view key) const {
  const Entry* entry = find(key);
  if (entry == nullptr) return nullptr;
  if (entry->message) return entry->message;
  if (entry->blob != 0) return services_.large_messages.load(entry->blob);
  const storage::Value stored = journal_.read(entry->place);
  storage::Decoder decoder(stored.bytes);
  return Message::from_image(storage::JournalRecord::read(decoder).value);
}

void MessageMap::recover() {
  journal_.recover([this](const storage::JournalRecord& record, storage::Journal::Place place) {
    Entry& entry = find_or_add(record.key);
    journal_.release(entry.place);
    entry.place = place;
    entry.blob = record.blob;
    const bool has_room = services_.value_budget.resident_bytes < services_.limits.resident_value_bytes;
    hold(entry, record.blob == 0 && has_room ? Message::from_image(record.value) : nullptr);
  });
  for (const Entry& entry : entries_) services_.large_messages.claim(entry.blob);
}

void MessageMap::erase_from_disk() {
  for (Entry& entry : entries_) services_.large_messages.release(entry.blob);
  journal_.erase_all();
  changed_.clear();
}

MessageMap::Entry* MessageMap::find(std::string_view key) const {
  const auto found = index_.find(key);
  return found != index_.end() ? *found : nullptr;
}

MessageMap::Entry& MessageMap::find_or_add(std::string_view key) {
  if (Entry* entry = find(key)) return *entry;
  Entry& added = entries_.emplace_back(key);
  index_.insert(&added);
  return added;
}

void MessageMap::hold(Entry& entry, MessagePtr message) {
  ValueBudget& budget = services_.value_budget;
  if (entry.message) budget.resident_bytes -= entry.message->footprint();
  entry.message = std::move(message);
  if (entry.message) {
    budget.resident_bytes += entry.message->footprint();
    enlist(resident_, entry);
    enlist(budget.holders, *this);
  } else {
    entry.unlink();
    if (resident_.empty()) ListHook<ValueBudget>::unlink();
  }
}

void MessageMap::write(Entry& entry) {
  if (std::exchange(entry.written, true)) return;
  storage::JournalRecord record{.key = entry.key};
  if (entry.message->image().size() >= services_.limits.large_message_bytes || has_many_keys(*entry.message)) {
    record.blob = services_.large_messages.store(entry.message);
  } else {
    record.value = entry.message->image();
  }
  services_.large_messages.release(entry.blob);
  entry.blob = record.blob;
  journal_.release(entry.place);
  entry.place = journal_.append(record);
}

void MessageMap::write_deferred() {
  for (Entry* entry : changed_) write(*entry);
  changed_.clear();
  journal_.flush();
}

// The maps take turns to give up their oldest resident message.
void MessageMap::enforce_budget() {
  ValueBudget& budget = services_.value_budget;
  while (budget.resident_bytes > services_.limits.resident_value_bytes) {
    MessageMap& map = take_first(budget.holders);
    budget.holders.push_back(map);
    Entry& entry = map.resident_.front();
    if (!entry.written) {
      map.write(entry);
      services_.store.defer(map, 0);
    }
    map.hold(entry, nullptr);
  }
}

}  // namespace leveret
