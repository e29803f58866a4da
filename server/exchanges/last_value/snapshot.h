#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "server/base/topic_trie.h"
#include "server/exchanges/exchange_type.h"

namespace leveret::last_value {

// Sends the keys that match one pattern, a slice at a time, while they go on changing. A key that has not been sent yet
// gets no live update: its current value is sent when its turn comes. So nothing is buffered, no key comes twice, and
// no patch comes before its document.
//
// Keys are walked in order. Values that are only on disk are not stored in key order, so they are deferred, and then
// read a block at a time.
class Snapshot {
 public:
  using Send = std::function<void(const KeptMessage&)>;

  // Requires that `values` keeps its keys in order.
  Snapshot(const Binding& binding, MessageMap& values);

  // Returns true when the snapshot is complete. Defers at most `most_deferred` keys at a time.
  [[nodiscard]] bool advance(Slice& slice, std::size_t most_deferred, const Send& send);

  [[nodiscard]] bool has_yet_to_reach(std::string_view key) const { return !walked_ && key >= next_key_; }
  [[nodiscard]] bool has_deferred(const KeptMessage* entry) const { return deferred_.contains(entry); }
  // Must be called before a deferred entry is erased.
  void cancel_deferred(const KeptMessage* entry) { deferred_.erase(entry); }

 private:
  void walk(Slice& slice, std::size_t most_deferred, const Send& send);
  void visit(const KeptMessage& entry, const Send& send);
  void read_blocks(Slice& slice, const Send& send);

  MessageMap& values_;
  TopicPattern pattern_;
  std::string range_;  // The literal words that the pattern starts with, each with its dot.
  std::string next_key_;
  bool walked_ = false;

  // `blocks_` may still point to cancelled entries that no longer exist, so check `deferred_` before using an entry.
  boost::unordered_flat_set<const KeptMessage*> deferred_;
  std::map<storage::Id, std::vector<const KeptMessage*>> blocks_;
  bool is_reading_blocks_ = false;
};

// Returns whether the pattern has a word that is * or #.
[[nodiscard]] bool has_wildcard(std::string_view pattern);

}  // namespace leveret::last_value
