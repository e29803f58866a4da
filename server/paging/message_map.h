#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "server/base/name_map.h"
#include "server/base/slab.h"
#include "server/paging/kept_orders.h"

namespace leveret {

struct PagingContext;
class MessageMap;

// The memory budget that all message maps share.
struct ValueBudget {
  List<MessageMap, ValueBudget> maps;
  std::size_t resident_bytes = 0;
};

// The messages that an exchange or a conflating queue keeps, one for each key. Keys stay in memory; a message may be
// only on disk. A durable map writes each key that changed once per commit. Any other writes only what must leave
// memory. It does nothing at a deadline: that is for its owner.
class MessageMap final : public ListHook<ValueBudget>, private storage::DeferredWriter {
 public:
  MessageMap(PagingContext& paging, storage::Id owner, bool durable);
  ~MessageMap();

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }
  [[nodiscard]] KeptOrders& orders() { return orders_; }

  // Null if the key is absent.
  [[nodiscard]] const KeptMessage* find(std::string_view key) const { return find_entry(key); }
  [[nodiscard]] MessagePtr message(const KeptMessage& entry) const;
  // Has the processor fetch what putting these keys will read. Many fetches can be under way at once, whereas each put
  // alone would wait for two or three in turn. It pays only when the map is too large to stay in the nearest caches.
  static constexpr std::size_t most_keys_prefetched = 32;
  [[nodiscard]] bool gains_from_prefetching() const { return size() > 2048; }
  void prefetch_keys(std::span<const std::string_view> keys) const;
  // For a walk in no order that can pause: each entry keeps one index, below this end. Null at an index that has none.
  [[nodiscard]] std::size_t end_index() const { return slab_.end(); }
  [[nodiscard]] const KeptMessage* at_index(std::size_t index) const { return slab_.at(index); }

  const KeptMessage& put(std::string_view key, const MessagePtr& message, const Stamp& stamp = {});
  void erase(const KeptMessage& entry);

  // Rises across the whole broker, and is never used again.
  [[nodiscard]] std::uint64_t next_revision() { return store_.next_revision(); }
  // Whether the open commit must be synced before the map, as it stands, would survive a power cut.
  [[nodiscard]] bool has_unsynced_changes() const { return !store_.is_synced(last_change_); }

  // For whatever owns the map.
  void recover();
  void erase_all();

 private:
  struct Erased;

  // The index has each key's hash beside its entry's number, so that it grows without reading a single entry.
  struct Handle {
    std::uint32_t hash;
    std::uint32_t index;
  };
  struct Probe {
    std::uint32_t hash;
    std::string_view key;
    const Slab<KeptMessage>& slab;
  };
  // Finds what is very likely a key's entry, without reading it.
  struct HashOnly {
    std::uint32_t hash;
  };
  struct ByKey {
    using is_transparent = void;
    using is_avalanching = void;
    std::size_t operator()(const auto& item) const { return std::size_t{item.hash} << 32U | item.hash; }
    bool operator()(const Handle& left, const Handle& right) const { return left.index == right.index; }
    bool operator()(const HashOnly& hash_only, const Handle& handle) const { return hash_only.hash == handle.hash; }
    bool operator()(const Probe& probe, const Handle& handle) const {
      return probe.hash == handle.hash && probe.slab[handle.index].key() == probe.key;
    }
  };

  [[nodiscard]] static std::uint32_t hash_of(std::string_view key) {
    return static_cast<std::uint32_t>(NameHash()(key));
  }
  [[nodiscard]] KeptMessage* find_entry(std::string_view key) const {
    const auto found = entries_.find(Probe{hash_of(key), key, slab_});
    return found != entries_.end() ? &slab_[found->index] : nullptr;
  }

  KeptMessage& stamp_entry(std::string_view key, std::size_t body_bytes, const Stamp& stamp);
  void forget(KeptMessage& entry);
  void set_resident(KeptMessage& entry, MessagePtr message);
  void mark_written(KeptMessage& entry);
  void write(KeptMessage& entry);
  void write_deferred() override;
  void enforce_budget();

  PagingContext& paging_;
  storage::Store& store_;
  bool durable_;
  storage::Journal journal_;
  KeptOrders orders_;
  Slab<KeptMessage> slab_;
  boost::unordered_flat_set<Handle, ByKey, ByKey> entries_;
  List<KeptMessage> resident_;  // In the order they came into memory.
  std::vector<KeptMessage*> unwritten_;
  std::uint64_t body_bytes_ = 0;
  std::size_t resident_bytes_ = 0;
  storage::CommitNumber last_change_{};
};

}  // namespace leveret
