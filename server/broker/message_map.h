#pragma once

#include <boost/container/deque.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "server/broker/intrusive.h"
#include "server/broker/message.h"
#include "server/broker/name_map.h"
#include "storage/journal.h"

namespace leveret {

struct Services;
class MessageMap;

// The memory budget that all message maps share.
struct ValueBudget {
  List<MessageMap, ValueBudget> holders;
  std::size_t resident_bytes = 0;
};

// The messages that an exchange keeps, one for each key. Keys stay in memory; a message may be only on disk.
// A durable map writes each key that changed once per commit. Any other writes only what must leave memory.
class MessageMap final : public ListHook<ValueBudget>, private storage::DeferredWriter {
 public:
  MessageMap(Services& services, storage::Id owner, bool durable);
  ~MessageMap();

  void put(std::string_view key, const MessagePtr& message);
  // Null if the key is absent.
  [[nodiscard]] MessagePtr get(std::string_view key) const;
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  // Whether the open commit must be synced before the map, as it stands, would survive a power cut.
  [[nodiscard]] bool has_unwritten_changes() const { return !changed_.empty(); }

  // For the exchange that owns the map.
  void recover();
  void erase_from_disk();

 private:
  // Invariant: `message` is set, or the record at `place` holds the current message.
  struct Entry : ListHook<Entry> {
    explicit Entry(std::string_view name) : key(name) {}

    std::string key;
    MessagePtr message;
    storage::Journal::Place place;
    storage::Id blob = 0;
    bool written = true;
  };

  struct ByKey {
    using is_transparent = void;
    using is_avalanching = void;
    static std::string_view key(std::string_view key) { return key; }
    static std::string_view key(const Entry* entry) { return entry->key; }
    std::size_t operator()(const auto& item) const { return NameHash()(key(item)); }
    bool operator()(const auto& left, const auto& right) const { return key(left) == key(right); }
  };

  [[nodiscard]] Entry* find(std::string_view key) const;
  Entry& find_or_add(std::string_view key);
  void hold(Entry& entry, MessagePtr message);
  void write(Entry& entry);
  void write_deferred() override;
  void enforce_budget();

  Services& services_;
  bool durable_;
  storage::Journal journal_;
  boost::container::deque<Entry> entries_;
  boost::unordered_flat_set<Entry*, ByKey, ByKey> index_;
  List<Entry> resident_;  // In the order they came into memory.
  std::vector<Entry*> changed_;
};

}  // namespace leveret
