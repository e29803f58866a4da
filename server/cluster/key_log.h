#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "server/cluster/ids.h"
#include "storage/commit.h"

namespace leveret::cluster {

// Which keys the recent commits changed. Two copies that share a commit differ only in the keys that either has changed
// since, so sending the present values of those keys catches a follower up, and rewinds it too.
class KeyLog {
 public:
  // The last few entries are stored, each in the batch of its commit. They are how a copy knows where it stands.
  static constexpr std::size_t stored_entries = 8;

  struct Entry {
    CommitHeader header;
    storage::Value record;  // The header and the keys, as they are stored.

    [[nodiscard]] static Entry of(const CommitHeader& header, const storage::Commit& commit);
    // Copies the bytes. Throws storage::Error if they are malformed.
    [[nodiscard]] static Entry decode(std::string_view record);
    void add_keys_to(std::vector<storage::Key>& keys) const;
  };

  [[nodiscard]] static storage::Key key_for(std::uint64_t index) {
    return {storage::Space::recent_keys, index % stored_entries};
  }

  // Returns a header of zeros if there has been no commit.
  [[nodiscard]] CommitHeader last() const { return entries_.empty() ? CommitHeader() : entries_.back().header; }
  // Returns the entries that are also stored, oldest first.
  [[nodiscard]] std::vector<Entry> recent() const;
  // Returns the entries, of this log and of `other`, that follow the last one that they share, or nullopt if they share
  // none.
  [[nodiscard]] std::optional<std::vector<Entry>> differences_from(std::span<const Entry> other) const;

  // Requires that the entry's index follows the last one's.
  void append(Entry entry);
  // Drops the entries before `keep_from`, and more while the log is over `most_bytes`. The stored ones stay.
  void trim(std::uint64_t keep_from, std::size_t most_bytes);

 private:
  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
};

}  // namespace leveret::cluster
