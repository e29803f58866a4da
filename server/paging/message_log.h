#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "server/message/message.h"
#include "server/paging/usage.h"
#include "storage/message_log_format.h"
#include "storage/store.h"

namespace leveret {

using storage::LogRecord;
using storage::Offset;

struct PagingContext;

// An append-only log of messages, each of which keeps its offset for good. Only a summary of each block stays in
// memory. The last block is open until it is full: each commit adds a chunk to it, and chunks are merged when there are
// many, so a slow publisher does not cost a key for each message.
class MessageLog final : private storage::CommitContributor {
 public:
  // Where a reader goes on from.
  struct Position {
    Offset offset = 0;
    // These say where in which block the offset was last found, which spares a search.
    Offset block = 0;
    std::size_t byte = 0;
    std::uint64_t rewrites = 0;
  };

  // A transient log is on disk too, and is dropped at the next start.
  MessageLog(PagingContext& paging, Usage& usage, storage::Id owner, bool durable);

  // From now on the log adds no more than this to its Usage, for an owner that knows some records to be dead.
  void count_at_most(Usage live) {
    most_counted_ = live;
    update_usage();
  }
  // A block is closed when it has this many bytes, or when its records span this much time.
  void limit_blocks(std::size_t bytes, Milliseconds span = Milliseconds::max());

  [[nodiscard]] std::size_t block_bytes() const { return block_bytes_; }
  [[nodiscard]] bool empty() const { return records_ == 0; }
  [[nodiscard]] std::uint64_t records() const { return records_; }
  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }
  [[nodiscard]] std::uint64_t stored_bytes() const { return stored_bytes_; }
  // No record is before begin(). end() is the next record's offset.
  [[nodiscard]] Offset begin() const { return blocks_.empty() ? end_ : blocks_.begin()->first; }
  [[nodiscard]] Offset end() const { return end_; }
  // The records before this offset would survive a power cut.
  [[nodiscard]] Offset synced_end() const { return store_.is_synced(cut_in_) ? cut_end_ : earlier_cut_end_; }
  // Returns the offset of the first record that was appended at or after `time`, or end(). Reads one block.
  [[nodiscard]] Offset first_from(TimePoint time);

  // Returns the time that a record appended now would have. It is never before the last record's.
  [[nodiscard]] TimePoint next_time() const;
  // A record with a note is one key's, and its message may be appended again for others.
  Offset append(const Message& message, std::string_view note = {});

  // Passes the records from `position` up to `end` to `visit`, which must not change the log. If `visit` returns false,
  // the position stays at that record.
  void read(Position& position, Offset end, const std::predicate<const LogRecord&> auto& visit) {
    while (position.offset < end) {
      const storage::Value rest = seek(position);
      if (rest.bytes.empty()) return;
      for (storage::Decoder decoder(rest.bytes); !decoder.done();) {
        const std::size_t remaining = decoder.remaining();
        const LogRecord record = LogRecord::read(decoder);
        if (record.offset >= end || !visit(record)) return;
        position.offset = record.offset + 1;
        position.byte += remaining - decoder.remaining();
      }
    }
  }
  [[nodiscard]] MessagePtr message(const LogRecord& record) const;

  // Both require a log that is not empty.
  [[nodiscard]] const storage::BlockSummary& first_block() const { return blocks_.begin()->second; }
  void drop_first_block();

  // Later records go into a new block.
  void close_block();
  // Rewrites one block, or a few that become small, with only the records that `keep` accepts. It starts at the block
  // that has offset `from`, and returns the offset to go on from. Requires that the blocks before `end` are closed.
  [[nodiscard]] Offset compact(Offset from, Offset end, const std::function<bool(const LogRecord&)>& keep);

  // Only the log's owner calls these two. erase_some() returns true when nothing is left on disk.
  void recover();
  [[nodiscard]] bool erase_some();

 private:
  using Blocks = std::map<Offset, storage::BlockSummary>;  // By first offset.
  using Block = Blocks::value_type;

  [[nodiscard]] storage::Key chunk_key(Offset block, std::uint32_t chunk) const;
  [[nodiscard]] Blocks::iterator first_ending_after(Offset offset);
  // Returns the rest of the block that has the first record at or after the position, or nothing at the log's end.
  [[nodiscard]] storage::Value seek(Position& position);
  [[nodiscard]] storage::Value load(const Block& block);
  void write_deferred() override;
  void write_open_block(std::uint32_t most_chunks);
  void replace_chunks(Block& block, storage::Value bytes);
  void write_summary(const Block& block);
  void update_usage() {
    usage_.set(std::min(records_, most_counted_.messages), std::min(body_bytes_, most_counted_.body_bytes));
  }
  void add_to_totals(const storage::BlockSummary& summary);
  // Leaves the block's blob to the caller.
  Blocks::iterator erase(Blocks::iterator block);

  PagingContext& paging_;
  storage::Store& store_;
  UsageShare usage_;
  Usage most_counted_{UINT64_MAX, UINT64_MAX};
  storage::Id owner_;
  bool durable_;
  std::size_t block_bytes_;
  Milliseconds block_span_ = Milliseconds::max();

  // Invariant: only the last block can have no records. It is then there to store end().
  Blocks blocks_;
  Block* open_ = nullptr;
  TimePoint open_until_ = never;
  std::string unwritten_;  // The open block's records that are in no chunk yet, from `written_end_` on.
  Offset written_end_ = 0;
  Offset end_ = 0;
  std::uint64_t last_time_ = 0;
  std::uint64_t records_ = 0;
  std::uint64_t body_bytes_ = 0;
  std::uint64_t stored_bytes_ = 0;
  std::uint64_t rewrites_ = 0;

  storage::CommitNumber written_in_{};
  // The last commit that was cut with new records, the log's end as of it, and the end as of the one before.
  storage::CommitNumber cut_in_{};
  Offset cut_end_ = 0;
  Offset earlier_cut_end_ = 0;
};

}  // namespace leveret
