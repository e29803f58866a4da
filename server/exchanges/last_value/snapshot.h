#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/base/index_set.h"
#include "server/base/topic_trie.h"
#include "server/exchanges/last_value/history.h"

namespace leveret::last_value {

// What a new binding is to be told of the keys that it matches.
struct Selection {
  std::optional<std::uint64_t> since;  // If set, only the changes after this revision.
  std::uint32_t history = 1;

  [[nodiscard]] bool has_deletions() const { return since || history > 1; }
  [[nodiscard]] bool has(KeyState state) const {
    return state.entry != nullptr && (!since || state.entry->revision() > *since) &&
           (!state.is_deletion || has_deletions());
  }
};

// Sends the keys that match one binding, a slice at a time, while they go on changing. A key that has not been sent yet
// gets no live update: its state is sent when its turn comes. So nothing is buffered, no key comes twice, and no patch
// comes before its document.
//
// Keys are walked in order. Values that are only on disk are not stored in key order, so they are deferred, and then
// read a block at a time. A resuming snapshot first lists the keys that have changed, and visits only those, unless
// there are too many to list. One that has to look at every key of a cache too large for memory defers them all at its
// start, and scans them as they lie in memory, which is several times faster.
class Snapshot {
 public:
  using Send = std::function<void(KeyState)>;

  // A pattern requires that both maps keep their keys in order.
  Snapshot(const Binding& binding, bool is_pattern, Keys keys, const Selection& selection);

  [[nodiscard]] const Selection& selection() const { return selection_; }
  [[nodiscard]] bool matches(std::string_view key) const { return pattern_.matches(key); }

  // Returns true when the snapshot is complete. Defers at most `most_deferred` keys at a time, and lists fewer.
  [[nodiscard]] bool advance(Slice& slice, std::size_t most_deferred, const Send& send);

  [[nodiscard]] bool has_yet_to_reach(std::string_view key) const;
  // Must be called when a matching key changes.
  void note_change(std::string_view key) {
    if (phase_ == Phase::listing) listed_.emplace(key);
  }
  [[nodiscard]] bool has_deferred(const KeptMessage* entry) const {
    return entry != nullptr && deferred_.contains(entry->index());
  }
  // Must be called before a deferred entry is erased, and when a matching key that had no value gets one.
  void cancel_deferred(const KeptMessage* entry) { deferred_.erase(entry->index()); }

 private:
  enum class Phase : std::uint8_t { listing, visiting_listed, walking, scanning, walked };

  void list_changes(Slice& slice, std::size_t most_listed);
  void visit_listed(Slice& slice, std::size_t most_deferred, const Send& send);
  void walk(Slice& slice, std::size_t most_deferred, const Send& send);
  void scan(Slice& slice, std::size_t most_deferred, const Send& send);
  void visit(KeyState state, const Send& send);
  void await_block(storage::Id block, std::uint32_t index);
  void read_blocks(Slice& slice, const Send& send);

  Keys keys_;
  Selection selection_;
  TopicPattern pattern_;
  Phase phase_;

  bool is_listing_deletions_ = false;
  std::size_t next_index_ = 0;
  std::set<std::string, std::less<>> listed_;

  std::string range_;  // The literal words that the pattern starts with, each with its dot.
  std::string next_key_;

  // These have indexes of values. `blocks_` may still list one that is cancelled, so check `deferred_` before using it.
  IndexSet deferred_;
  std::map<storage::Id, std::vector<std::uint32_t>> blocks_;
  std::size_t awaiting_blocks_ = 0;  // How many indexes `blocks_` lists.
  std::size_t scan_end_ = 0;
  bool is_reading_blocks_ = false;
};

// Returns whether the pattern has a word that is * or #.
[[nodiscard]] bool has_wildcard(std::string_view pattern);

}  // namespace leveret::last_value
