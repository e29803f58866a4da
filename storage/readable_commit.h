#pragma once

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <tuple>

#include "storage/commit.h"

namespace leveret::storage {

// A commit that is not synced yet, and so has to answer reads. Only reads build its index, so writing costs nothing.
class ReadableCommit {
 public:
  [[nodiscard]] const Commit& commit() const { return commit_; }
  [[nodiscard]] bool empty() const { return commit_.changes.empty(); }
  void add(const Key& key, std::optional<Value> value) { commit_.changes.push_back({key, std::move(value)}); }
  void clear() {
    commit_.changes.clear();
    if (std::exchange(indexed_, 0) > 0) latest_ = {};
  }

  // Returns the last change to the key, or null.
  [[nodiscard]] const Commit::Change* find(const Key& key) const {
    const auto& changes = commit_.changes;
    if (changes.size() - indexed_ > most_unindexed) {
      for (; indexed_ < changes.size(); ++indexed_) latest_[changes[indexed_].key] = indexed_;
    }
    for (std::size_t end = changes.size(); end > indexed_; --end) {
      if (changes[end - 1].key == key) return &changes[end - 1];
    }
    const auto found = latest_.find(key);
    return found != latest_.end() ? &changes[found->second] : nullptr;
  }

 private:
  static constexpr std::size_t most_unindexed = 64;

  struct KeyHash {
    std::size_t operator()(const Key& key) const {
      return boost::hash_value(std::tuple(static_cast<char>(key.space), key.owner, key.item, key.part));
    }
  };

  Commit commit_;
  // Each key's last position among the first `indexed_` changes.
  mutable boost::unordered_flat_map<Key, std::size_t, KeyHash> latest_;
  mutable std::size_t indexed_ = 0;
};

}  // namespace leveret::storage
