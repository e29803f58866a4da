#include "server/paging/message_log.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "server/paging/paging_context.h"

namespace leveret {
namespace {

constexpr std::uint32_t most_chunks_while_open = 32;
constexpr std::uint32_t most_chunks_once_closed = 4;
constexpr int most_blocks_merged = 16;

}  // namespace

MessageLog::MessageLog(PagingContext& paging, Usage& usage, storage::Id owner, bool durable)
    : paging_(paging),
      store_(paging.store),
      usage_(&usage),
      owner_(owner),
      durable_(durable),
      block_bytes_(paging.limits.log_block_bytes) {}

void MessageLog::limit_blocks(std::size_t bytes, Milliseconds span) {
  block_bytes_ = std::min(bytes, paging_.limits.log_block_bytes);
  if (std::exchange(block_span_, span) > span) close_block();
}

// Times never fall, so the blocks can be bisected by offset.
Offset MessageLog::first_from(TimePoint time) {
  const std::uint64_t wanted = time == never ? UINT64_MAX : to_stored(std::max(time, TimePoint()));
  Position position{begin()};
  for (Offset high = end_; position.offset < high;) {
    const auto block = first_ending_after(position.offset + (high - position.offset) / 2);
    if (block->second.last_time < wanted) {
      position.offset = block->second.end;
    } else {
      high = std::min(block->first, position.offset + (high - position.offset) / 2);
    }
  }
  read(position, end_, [wanted](const LogRecord& record) { return record.time < wanted; });
  return position.offset;
}

TimePoint MessageLog::next_time() const {
  return from_stored(std::max(last_time_, to_stored(paging_.scheduler.now())));
}

Offset MessageLog::append(const Message& message, std::string_view note) {
  const TimePoint now = paging_.scheduler.now();
  if (open_ != nullptr && now >= open_until_) close_block();
  if (open_ == nullptr) {
    open_ = &*blocks_.try_emplace(blocks_.end(), end_);
    open_until_ = deadline_after(now, block_span_);
  }
  last_time_ = to_stored(next_time());
  LogRecord record{.offset = end_++, .time = last_time_, .body_bytes = message.body_size(), .note = note};
  std::tie(record.blob, record.message) =
      note.empty() ? paging_.stored_form(message) : paging_.stored_form_under_key(message);

  const std::size_t unwritten_before = unwritten_.size();
  record.write(unwritten_);
  const std::size_t size = unwritten_.size() - unwritten_before;
  storage::BlockSummary& summary = open_->second;
  stored_bytes_ -= summary.stored_bytes;
  summary.add(record, size, paging_.large_messages.size_of(record.blob));
  stored_bytes_ += summary.stored_bytes;
  body_bytes_ += record.body_bytes;
  ++records_;
  update_usage();
  // A log that fills blocks is counted as it writes them, and must not be counted twice.
  store_.defer(*this, written_in_ == store_.open_commit() ? 0 : size);
  if (record.blob != 0 || summary.stored_bytes >= block_bytes_) close_block();
  return record.offset;
}

MessagePtr MessageLog::message(const LogRecord& record) const {
  return record.blob != 0 ? paging_.large_messages.load({record.blob, record.message})
                          : Message::from_image(record.message);
}

void MessageLog::drop_first_block() {
  paging_.large_messages.release(blocks_.begin()->second.blob);
  erase(blocks_.begin());
  if (blocks_.empty())
    write_summary(*blocks_.emplace(end_, storage::BlockSummary{.end = end_, .last_time = last_time_}).first);
}

void MessageLog::close_block() {
  if (open_ == nullptr) return;
  write_open_block(most_chunks_once_closed);
  open_ = nullptr;
}

Offset MessageLog::compact(Offset from, Offset end, const std::function<bool(const LogRecord&)>& keep) {
  const auto first = first_ending_after(from);
  const auto is_due = [&](Blocks::iterator block) { return block != blocks_.end() && block->first < end; };
  if (!is_due(first)) return end;

  storage::BlockSummary merged;
  std::string kept;
  auto next = first;
  for (int count = 0; is_due(next) && count < most_blocks_merged && merged.blob == 0 && kept.size() < block_bytes_ / 2;
       ++count, ++next) {
    const storage::Value block = load(*next);
    for (storage::Decoder decoder(block.bytes); !decoder.done();) {
      const std::string_view rest = block.bytes.substr(block.bytes.size() - decoder.remaining());
      LogRecord record = LogRecord::read(decoder);
      if (keep(record)) {
        kept += rest.substr(0, rest.size() - decoder.remaining());
        merged.add(record, rest.size() - decoder.remaining(), paging_.large_messages.size_of(record.blob));
      } else {
        paging_.large_messages.release(record.blob);
      }
    }
    paging_.scheduler.count_work(next->second.records);
  }
  merged.end = std::prev(next)->second.end;
  if (std::next(first) == next && merged.records == first->second.records) return merged.end;

  ++rewrites_;
  const Offset first_offset = first->first;
  for (auto block = first; block != next;) block = erase(block);
  if (merged.records > 0) {
    add_to_totals(merged);
    Block& block = *blocks_.emplace_hint(next, first_offset, merged);
    replace_chunks(block, storage::Value::of(std::move(kept)));
    write_summary(block);
  }
  return merged.end;
}

void MessageLog::recover() {
  store_.scan(storage::KeyRange::of(storage::Space::log_summary, owner_),
              [this](const storage::Key& key, std::string_view bytes) {
                const auto summary = storage::BlockSummary::decode(bytes);
                blocks_.emplace_hint(blocks_.end(), key.item, summary);
                add_to_totals(summary);
                paging_.large_messages.claim(summary.blob);
                end_ = written_end_ = cut_end_ = summary.end;
                last_time_ = summary.last_time;
              });
}

bool MessageLog::erase_some() {
  if (blocks_.empty()) return true;
  paging_.large_messages.release(blocks_.begin()->second.blob);
  erase(blocks_.begin());
  return blocks_.empty();
}

storage::Key MessageLog::chunk_key(Offset block, std::uint32_t chunk) const {
  return {durable_ ? storage::Space::log_chunk : storage::Space::spilled_log_chunk, owner_, block, chunk};
}

MessageLog::Blocks::iterator MessageLog::first_ending_after(Offset offset) {
  const auto later = blocks_.upper_bound(offset);
  return later != blocks_.begin() && std::prev(later)->second.end > offset ? std::prev(later) : later;
}

storage::Value MessageLog::seek(Position& position) {
  for (auto block = first_ending_after(position.offset); block != blocks_.end(); ++block) {
    if (position.block != block->first || position.rewrites != rewrites_)
      position = {std::max(position.offset, block->first), block->first, 0, rewrites_};
    const bool is_unwritten = &*block == open_ && position.offset >= written_end_;
    const storage::Value part = is_unwritten ? storage::Value{nullptr, unwritten_} : load(*block);
    const std::size_t part_start = is_unwritten ? block->second.stored_bytes - unwritten_.size() : 0;
    storage::Decoder decoder(part.bytes.substr(std::max(position.byte, part_start) - part_start));
    while (!decoder.done()) {
      const std::size_t byte = part.bytes.size() - decoder.remaining();
      position.byte = part_start + byte;
      if (LogRecord::read(decoder).offset >= position.offset) return {part.owner, part.bytes.substr(byte)};
    }
  }
  position.offset = std::max(position.offset, end_);
  return {};
}

storage::Value MessageLog::load(const Block& block) {
  BlockCache& cache = paging_.block_cache;
  if (const storage::Value* cached = cache.find({owner_, block.first})) return *cached;
  cache.count_miss();
  paging_.scheduler.count_work(paging_.limits.work_per_read);
  storage::Value bytes;
  if (block.second.chunks == 1) {
    bytes = store_.read(chunk_key(block.first, 0), written_in_);
  } else {
    std::string joined;
    for (std::uint32_t chunk = 0; chunk < block.second.chunks; ++chunk)
      joined += store_.read(chunk_key(block.first, chunk), written_in_).bytes;
    bytes = storage::Value::of(std::move(joined));
  }
  cache.put({owner_, block.first}, bytes);
  return bytes;
}

// A commit is cut only when the one before it is synced.
void MessageLog::write_deferred() {
  if (open_ != nullptr) write_open_block(most_chunks_while_open);
  earlier_cut_end_ = std::exchange(cut_end_, end_);
  cut_in_ = store_.open_commit();
}

void MessageLog::write_open_block(std::uint32_t most_chunks) {
  if (unwritten_.empty() && open_->second.chunks <= most_chunks) return;
  written_in_ = store_.open_commit();
  written_end_ = end_;
  if (!unwritten_.empty()) {
    // Readers at the end of the log then need no read from the disk.
    if (const storage::Value* cached = paging_.block_cache.find({owner_, open_->first})) {
      std::string longer;
      longer.reserve(cached->bytes.size() + unwritten_.size());
      longer.append(cached->bytes).append(unwritten_);
      paging_.block_cache.put({owner_, open_->first}, storage::Value::of(std::move(longer)));
    }
    store_.put(chunk_key(open_->first, open_->second.chunks++), std::exchange(unwritten_, {}));
  }
  if (open_->second.chunks > most_chunks) replace_chunks(*open_, load(*open_));
  write_summary(*open_);
}

void MessageLog::replace_chunks(Block& block, storage::Value bytes) {
  for (std::uint32_t chunk = 1; chunk < block.second.chunks; ++chunk) store_.erase(chunk_key(block.first, chunk));
  block.second.chunks = 1;
  store_.put(chunk_key(block.first, 0), std::move(bytes));
  written_in_ = store_.open_commit();
}

void MessageLog::write_summary(const Block& block) {
  if (durable_) store_.put({storage::Space::log_summary, owner_, block.first}, block.second.encode());
}

void MessageLog::add_to_totals(const storage::BlockSummary& summary) {
  records_ += summary.records;
  body_bytes_ += summary.body_bytes;
  update_usage();
  stored_bytes_ += summary.stored_bytes;
}

MessageLog::Blocks::iterator MessageLog::erase(Blocks::iterator block) {
  const auto& [first, summary] = *block;
  if (&*block == open_) {
    open_ = nullptr;
    unwritten_ = {};
    written_end_ = end_;
  }
  for (std::uint32_t chunk = 0; chunk < summary.chunks; ++chunk) store_.erase(chunk_key(first, chunk));
  if (durable_) store_.erase({storage::Space::log_summary, owner_, first});
  paging_.block_cache.erase({owner_, first});
  records_ -= summary.records;
  body_bytes_ -= summary.body_bytes;
  update_usage();
  stored_bytes_ -= summary.stored_bytes;
  return blocks_.erase(block);
}

}  // namespace leveret
