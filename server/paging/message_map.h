#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <span>
#include <string_view>
#include <vector>

#include "server/base/name_map.h"
#include "server/base/slab.h"
#include "server/paging/kept_orders.h"
#include "server/paging/usage.h"

namespace leveret {

struct PagingContext;
class MessageMap;

// The memory budget that all message maps share.
struct ValueBudget {
  List<MessageMap, ValueBudget> maps;
  std::size_t resident_bytes = 0;
};

// The messages that an exchange or a conflating queue keeps, one for each key. Keys stay in memory; a message may be
// only on disk. A durable map writes each changed key once per commit. A transient map writes only what must leave
// memory. The map does not expire messages: its owner must.
class MessageMap final : public ListHook<ValueBudget>, private storage::CommitContributor {
 public:
  // One owner can have a map of each kind.
  enum class Content : std::uint8_t { values, deletions };

  MessageMap(PagingContext& paging, storage::Id owner, bool durable, Content content = Content::values);
  ~MessageMap();

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }
  [[nodiscard]] bool has_cold_messages() const { return resident_count_ < size(); }
  [[nodiscard]] KeptOrders& orders() { return orders_; }

  // Returns null if the key is absent.
  [[nodiscard]] const KeptMessage* find(std::string_view key) const { return find_entry(key); }
  [[nodiscard]] MessagePtr message(const KeptMessage& entry) const;
  // prefetch_keys() prefetches the memory that putting the keys will read. Many fetches can overlap, whereas each put
  // alone would wait for two or three in turn. It helps only when the map is too large for the nearest CPU caches.
  static constexpr std::size_t most_keys_prefetched = 32;
  [[nodiscard]] bool gains_from_prefetching() const { return size() > 2048; }
  void prefetch_keys(std::span<const std::string_view> keys) const;
  // Each entry keeps one index below end_index(), so an unordered walk can pause. at_index() returns null at a gap.
  [[nodiscard]] std::size_t end_index() const { return slab_.end(); }
  [[nodiscard]] const KeptMessage* at_index(std::size_t index) const { return slab_.at(index); }
  void prefetch_entry(std::size_t index) const {
    if (index < slab_.end()) prefetch(slab_.address_of(index), sizeof(KeptMessage));
  }
  // Returns the first entry from `index` on whose revision is above `revision`, or null. It skips the groups of entries
  // that have none, so its cost follows the entries that it finds.
  [[nodiscard]] const KeptMessage* next_changed(std::size_t index, std::uint64_t revision) const;

  const KeptMessage& put(std::string_view key, const MessagePtr& message, const Stamp& stamp = {});
  // For an owner that has a durable copy of the message, and can put it again after a restart. The key is not written
  // until write_postponed(), any other change, or a bound on postponed keys has it written, however often it changes.
  const KeptMessage& put_postponed(std::string_view key, const MessagePtr& message, const Stamp& stamp,
                                   TimePoint put_at);
  void write_postponed();
  void erase(const KeptMessage& entry);
  // Gives the entry its place in the order of ranks. The rank is stored only if the key is put again.
  void set_rank(const KeptMessage& entry, std::uint64_t rank);

  // Has each message expire this long after it was put, unless its own deadline is sooner. The limit is not stored, so
  // it can change at no cost. Raising it brings back no message that has already expired.
  void limit_age(Milliseconds limit);
  [[nodiscard]] TimePoint deadline_of(const KeptMessage& entry) const {
    if (entry.put_at() <= expired_through_) return entry.put_at();
    if (age_limit_ == Milliseconds::max()) return entry.deadline();
    return std::min(entry.deadline(), deadline_after(entry.put_at(), age_limit_));
  }

  // Revisions rise across the whole broker, and are never reused.
  [[nodiscard]] std::uint64_t next_revision() { return store_.next_revision(); }
  // Returns a revision that stands for this moment, and that a later is_in_history() can be asked about.
  [[nodiscard]] std::uint64_t mark_revision() { return store_.mark_revision(); }
  [[nodiscard]] bool is_in_history(std::uint64_t revision) const { return store_.is_in_history(revision); }
  [[nodiscard]] bool predates_crash(std::uint64_t revision) const { return store_.revision_predates_crash(revision); }
  // Returns whether the map has changes that a power cut would lose.
  [[nodiscard]] bool has_unsynced_changes() const { return !store_.is_synced(last_change_); }

  // Only the map's owner calls these four. The first two require an empty map.
  // An exchange gives its name, which must last and never change, so that records need not repeat it.
  void set_exchange(std::string_view name) { exchange_ = name; }
  void count_in(Usage& usage) { usage_ = UsageShare(&usage); }
  void recover();
  void erase_all();

 private:
  struct Erased;

  static constexpr std::size_t entries_per_group = 32;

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
  // A lookup by hash alone. It very likely finds the key's entry, and does not read the entry.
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
      return probe.hash == handle.hash && protocol::same_bytes(probe.slab[handle.index].key(), probe.key);
    }
  };

  [[nodiscard]] static std::uint32_t hash_of(std::string_view key) {
    return static_cast<std::uint32_t>(NameHash()(key));
  }
  [[nodiscard]] KeptMessage* find_entry(std::string_view key) const {
    const auto found = entries_.find(Probe{hash_of(key), key, slab_});
    return found != entries_.end() ? &slab_[found->index] : nullptr;
  }

  [[nodiscard]] MessagePtr message_in(const storage::JournalRecord& record) const;
  [[nodiscard]] bool has_implied_address(const Message& message, std::string_view key) const;
  KeptMessage& stamp_entry(std::string_view key, std::size_t body_bytes, const Stamp& stamp);
  void list_unwritten(KeptMessage& entry);
  void forget(KeptMessage& entry);
  void set_resident(KeptMessage& entry, MessagePtr message);
  void mark_written(KeptMessage& entry);
  void write(KeptMessage& entry);
  void write_deferred() override;
  void prefetch_next_evicted() const;
  void enforce_budget();

  PagingContext& paging_;
  storage::Store& store_;
  bool durable_;
  std::string_view exchange_;
  storage::Journal journal_;
  KeptOrders orders_;
  Slab<KeptMessage> slab_;
  boost::unordered_flat_set<Handle, ByKey, ByKey> entries_;
  List<KeptMessage> resident_;  // In the order they came into memory.
  std::vector<KeptMessage*> unwritten_;
  // By group of indexes. No entry of a group has a higher revision.
  std::vector<std::uint64_t> newest_revisions_;
  Milliseconds age_limit_ = Milliseconds::max();
  TimePoint expired_through_ = TimePoint::min();
  std::uint64_t body_bytes_ = 0;
  UsageShare usage_;
  std::size_t resident_count_ = 0;
  std::size_t resident_bytes_ = 0;
  std::size_t postponed_bytes_ = 0;
  storage::CommitNumber last_change_{};
};

}  // namespace leveret
