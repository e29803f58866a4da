#include "server/maintenance/repair_logs.h"

#include <fmt/core.h>
#include <map>
#include <optional>

#include "storage/message_log_format.h"

namespace leveret {
namespace {

using storage::BlockSummary;
using storage::Id;
using storage::Key;
using storage::KeyRange;
using storage::Offset;
using storage::Space;

// What is left of one block.
struct SalvagedBlock {
  std::optional<BlockSummary> summary;
  std::vector<std::uint32_t> chunks;
};

class LogRepairer {
 public:
  LogRepairer(storage::Store& store, RepairedTopology& topology, const BlobSizes& blobs, Id owner)
      : store_(store), topology_(topology), blobs_(blobs), owner_(owner) {}

  void repair(Offset first, const SalvagedBlock& block) {
    const BlockSummary stored = block.summary.value_or(BlockSummary());
    BlockSummary found;
    std::uint32_t without_blob = 0;
    const std::string records = read(first, block, found, without_blob);
    const Offset start = std::max(first, end_);
    found.end = std::max(found.end, stored.end);
    found.chunks = stored.chunks;
    stored_end_ = std::max(stored_end_, found.end);
    if (found.records > 0) end_ = found.end;
    const bool has_its_chunks =
        block.chunks.size() == stored.chunks && (block.chunks.empty() || block.chunks.back() + 1 == stored.chunks);
    const bool has_owner = topology_.has_owner(owner_);
    if (has_owner && has_its_chunks && start == first && found.records > 0 && found == stored) return;

    store_.erase({Space::log_summary, owner_, first});
    for (const std::uint32_t chunk : block.chunks) store_.erase({Space::log_chunk, owner_, first, chunk});
    lost_ += std::max(stored.records, found.records + without_blob) - found.records;
    if (found.records == 0) return;
    if (!has_owner && is_history_) {
      lost_ += found.records;
      return;
    }
    const Id owner = has_owner ? owner_ : topology_.lost_and_found(owner_, "stream");
    if (!has_owner) moved_ += found.records;
    found.chunks = 1;
    store_.put({Space::log_chunk, owner, start}, records);
    store_.put({Space::log_summary, owner, start}, found.encode());
    if (store_.unwritten_bytes() >= commit_bytes) store_.sync_now();
  }

  // An empty block at the end keeps the offsets of lost records from being used again.
  void finish(std::vector<std::string>& faults) {
    if (stored_end_ > end_ && topology_.has_owner(owner_))
      store_.put({Space::log_summary, owner_, stored_end_},
                 BlockSummary{.end = stored_end_, .last_time = last_time_}.encode());
    const std::string name = topology_.describe_owner(owner_);
    if (lost_ > 0) faults.push_back(fmt::format("dropped {} of the messages in the log of {}", lost_, name));
    if (moved_ > 0) {
      faults.push_back(fmt::format("moved {} of the messages in {} to {}", moved_, name,
                                   topology_.describe_owner(topology_.lost_and_found(owner_, "stream"))));
    }
  }

 private:
  static constexpr std::size_t commit_bytes = 8U << 20U;

  // Where a merge is partly lost, the same record is in two chunks or blocks. Only the first copy is taken.
  std::string read(Offset first, const SalvagedBlock& block, BlockSummary& found, std::uint32_t& without_blob) {
    std::string records;
    for (const std::uint32_t chunk : block.chunks) {
      const storage::Value bytes = store_.read({Space::log_chunk, owner_, first, chunk}, {});
      for (storage::Decoder decoder(bytes.bytes); !decoder.done();) {
        const auto record = storage::LogRecord::read(decoder);
        is_history_ = !record.note.empty();
        if (record.offset < std::max(end_, found.end) || found.blob != 0) continue;
        stored_end_ = std::max(stored_end_, record.offset + 1);
        if (record.blob != 0 && !blobs_.contains(record.blob)) {
          ++without_blob;
          continue;
        }
        const std::size_t size_before = records.size();
        record.write(records);
        found.add(record, records.size() - size_before, record.blob != 0 ? blobs_.at(record.blob) : 0);
        last_time_ = record.time;
      }
    }
    return records;
  }

  storage::Store& store_;
  RepairedTopology& topology_;
  const BlobSizes& blobs_;
  Id owner_;
  bool is_history_ = false;
  Offset end_ = 0;         // The end of the last block that is kept.
  Offset stored_end_ = 0;  // The highest end of which there is any trace.
  std::uint64_t last_time_ = 0;
  std::uint64_t lost_ = 0;
  std::uint64_t moved_ = 0;
};

}  // namespace

void repair_logs(storage::Store& store, RepairedTopology& topology, const BlobSizes& blobs,
                 std::vector<std::string>& faults) {
  std::map<Id, std::map<Offset, SalvagedBlock>> logs;
  store.scan(KeyRange::of(Space::log_summary), [&](const Key& key, std::string_view bytes) {
    logs[key.owner][key.item].summary = BlockSummary::decode(bytes);
  });
  store.scan(KeyRange::of(Space::log_chunk),
             [&](const Key& key, std::string_view) { logs[key.owner][key.item].chunks.push_back(key.part); });
  for (const auto& [owner, blocks] : logs) {
    LogRepairer repairer(store, topology, blobs, owner);
    for (const auto& [first, block] : blocks) repairer.repair(first, block);
    repairer.finish(faults);
  }
}

}  // namespace leveret
