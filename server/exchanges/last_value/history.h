#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "server/exchanges/exchange_type.h"

namespace leveret::last_value {

// What a key is now: a value, a remembered deletion, or with a null entry, neither.
struct KeyState {
  const KeptMessage* entry = nullptr;
  bool is_deletion = false;

  [[nodiscard]] KeyChange change() const {
    return {entry->revision(), entry->put_at(), entry->deadline(), is_deletion};
  }
};

// A cache's two maps. A key is in at most one of them.
struct Keys {
  MessageMap& values;
  MessageMap& deletions;

  [[nodiscard]] KeyState find(std::string_view key) const {
    if (const KeptMessage* value = values.find(key)) return {value};
    return {deletions.find(key), true};
  }
  [[nodiscard]] MessagePtr message(KeyState state) const {
    return (state.is_deletion ? deletions : values).message(*state.entry);
  }
};

// Each key's last changes, its present state among them. They are in one log, where each record has the offset of the
// key's previous one, so memory has a few words for each key and nothing for each change.
//
// A record is dead once its key has had enough later changes. A sweep compacts the log from end to end whenever it has
// doubled. A TTL or a size limit trims the oldest records instead, dead or not.
//
// The log has each new value already, so the map of values postpones writing it.
// Invariant: a value that the map has not written is the newest record of its chain.
class History {
 public:
  // Where a key's records are.
  struct Chain {
    std::uint64_t revision = 0;  // These three describe the newest record.
    Offset offset = 0;
    std::uint32_t body_bytes = 0;
    std::uint32_t length = 0;  // How many of the newest records are live. Zero if the key has none.
    // Each record of a key is numbered one more than the last. A new chain starts from its first offset, and so above
    // every number of the key's earlier chains.
    std::uint64_t number = 0;
  };

  // A walk back through a key's past. It may pause, and then ends early if the records that it needs have gone.
  struct Walk {
    Offset next = 0;
    std::uint32_t left = 0;
    std::uint64_t since = 0;
    std::uint64_t present = 0;     // The key's revision when the walk began.
    std::vector<KeyChange> found;  // The newest comes first.
  };

  History(MessageLog& log, Keys keys);

  // A depth of one keeps nothing, since the present state is in the maps.
  void set_depth(std::uint32_t depth);
  [[nodiscard]] bool is_kept() const { return depth_ > 1; }
  // Puts back the values that the map had not written. A key in neither map is new if its revision is from `horizon`
  // on.
  void recover(std::uint64_t horizon);

  // A change to a key is made between detach() and append(), because it may move the key to the other map.
  [[nodiscard]] Chain detach(KeyState state);
  void append(Chain chain, KeyState state, const Message& message);
  void forget(KeyState state);

  // The walk finds up to `most` changes from before the present state and after revision `since`. Each step reads one
  // record, until none is left.
  [[nodiscard]] Walk start_walk(KeyState state, std::uint32_t most, std::uint64_t since);
  void step(Walk& walk);
  // Makes a whole walk, and returns what it finds, oldest first.
  [[nodiscard]] std::vector<KeyChange> past_of(KeyState state, std::uint64_t since);
  // Returns null if the change has gone.
  [[nodiscard]] MessagePtr message_of(const KeyChange& change);

  // The bodies that the log has besides the present values. Dead records count until they are swept.
  [[nodiscard]] std::uint64_t past_bytes() const { return body_bytes_ - present_bytes_; }
  // Takes one step towards a smaller past_bytes().
  void shrink();
  // Sweeps, and trims the records that were appended by `expired_through`. Returns false if the slice ended first.
  [[nodiscard]] bool tidy(TimePoint expired_through, Slice& slice);
  [[nodiscard]] bool is_sweeping() const { return sweep_next_ < sweep_end_; }
  // Returns when the oldest record was appended, or `never`.
  [[nodiscard]] TimePoint oldest_time();

 private:
  struct Note;
  using Chains = std::deque<Chain>;  // By the index of the key's entry.

  [[nodiscard]] Chain& chain_of(KeyState state);
  // Returns the record's chain, or null if the record is dead.
  [[nodiscard]] Chain* live_chain(const LogRecord& record);
  void write(Chain& chain, KeyState state, const Message& message);
  void set_length(Chain& chain, std::uint32_t length);
  [[nodiscard]] KeyState recover_state(const LogRecord& record, const Note& note, std::uint64_t horizon);
  void clear();
  void start_sweep();
  void start_sweep_if_due();
  // Returns about how many bytes it has read.
  std::size_t sweep_some();
  void trim_oldest();

  MessageLog& log_;
  Keys keys_;
  std::uint32_t depth_ = 1;
  std::unique_ptr<std::array<Chains, 2>> chains_;  // For values, and for deletions. Null until a record is kept.
  std::string note_;

  MessageLog::Position floor_;  // The records before this are trimmed, and are in none of the counts below.
  std::uint64_t records_ = 0;
  std::uint64_t live_records_ = 0;
  std::uint64_t body_bytes_ = 0;
  std::uint64_t present_bytes_ = 0;
  // What counts towards the host's limit: the live records before each key's newest, each taken to be of that one's
  // size. Dead records must not count, since a full host makes no append that would start their sweep.
  Usage past_;

  Offset sweep_next_ = 0;
  Offset sweep_end_ = 0;
  std::int64_t sweep_debt_ = 0;    // The bytes that the sweep must read to stay ahead of the appends.
  std::uint64_t swept_bytes_ = 0;  // About how much of the log the last sweep left.
  // These two count since the last sweep began. The size of a record that dies is not known, so that of the record
  // which replaces it stands in.
  std::uint64_t replaced_bytes_ = 0;
  std::uint64_t forgotten_records_ = 0;
};

}  // namespace leveret::last_value
