#include "server/paging/unique_keys.h"

#include <cstring>
#include <openssl/sha.h>
#include <string>

namespace leveret {

void UniqueKeys::add(const Page& page, Slot slot, const Message& message) {
  const Key key = key_of(message);
  if (key == Key() || !keys_.insert(key).second) return;
  std::vector<Key>& slots = by_slot_[&page];
  slots.resize(slot + 1U);
  slots[slot] = key;
}

void UniqueKeys::remove(const Page& page, Slot slot) {
  const auto slots = by_slot_.find(&page);
  if (slots != by_slot_.end() && slot < slots->second.size()) keys_.erase(std::exchange(slots->second[slot], {}));
}

void UniqueKeys::remove_all(const Page& page) {
  const auto slots = by_slot_.find(&page);
  if (slots == by_slot_.end()) return;
  for (const Key& key : slots->second) keys_.erase(key);
  by_slot_.erase(slots);
  if (by_slot_.empty() && keys_.bucket_count() > storage::slots_per_page) keys_.rehash(0);
}

// Clients send the same string or whole number in different field types, so the key is made from its text.
UniqueKeys::Key UniqueKeys::key_of(const Message& message) {
  if (!protocol::Properties::has_headers(message.properties())) return {};
  const protocol::FieldValue value = protocol::Properties::of(message.properties()).headers()["x-deduplication-header"];
  if (value.type == protocol::FieldType::none) return {};
  const auto number = value.as_integer();
  const std::string text = number ? std::to_string(*number) : std::string(value.payload);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  Key key{};
  std::memcpy(key.data(), digest.data(), sizeof key);
  return key;
}

}  // namespace leveret
