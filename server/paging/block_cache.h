#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <list>
#include <utility>

#include "storage/commit.h"
#include "storage/message_log_format.h"

namespace leveret {

// The blocks that were last read from any message log, within one budget. Readers share them, and pin none between
// turns, so memory does not follow the number of readers.
class BlockCache {
 public:
  using Name = std::pair<storage::Id, storage::Offset>;  // The log's owner, and the block's first offset.

  explicit BlockCache(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  // Returns null if the block is not cached. The pointer lasts until the cache next changes.
  [[nodiscard]] const storage::Value* find(const Name& name) {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) return nullptr;
    blocks_.splice(blocks_.end(), blocks_, found->second);
    return &found->second->second;
  }

  void put(const Name& name, storage::Value block) {
    erase(name);
    bytes_ += cost_of(block);
    by_name_[name] = blocks_.emplace(blocks_.end(), name, std::move(block));
    while (bytes_ > most_bytes_) erase(Name(blocks_.front().first));
  }

  void erase(const Name& name) {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) return;
    bytes_ -= cost_of(found->second->second);
    blocks_.erase(found->second);
    by_name_.erase(found);
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  // Counts the blocks that had to be read from the store.
  [[nodiscard]] std::uint64_t misses() const { return misses_; }
  void count_miss() { ++misses_; }

 private:
  using Blocks = std::list<std::pair<Name, storage::Value>>;

  static constexpr std::size_t overhead_bytes = 256;
  [[nodiscard]] static std::size_t cost_of(const storage::Value& block) { return block.bytes.size() + overhead_bytes; }

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::uint64_t misses_ = 0;
  Blocks blocks_;  // The least recently used comes first.
  boost::unordered_flat_map<Name, Blocks::iterator> by_name_;
};

}  // namespace leveret
