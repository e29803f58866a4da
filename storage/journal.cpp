#include "storage/journal.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <utility>

namespace leveret::storage {
namespace {

// Each block counts as this many extra dead bytes, so that the small blocks of a slow publisher get merged.
constexpr std::size_t block_cost = 512;

}  // namespace

Id Journal::Place::block_number() const { return block->id; }

Journal::Journal(Store& store, Space space, Id owner, JournalLimits limits, Locator locate)
    : store_(store), space_(space), owner_(owner), limits_(limits), locate_(std::move(locate)) {}

Journal::~Journal() { blocks_.clear_and_dispose(std::default_delete<Block>()); }

void Journal::recover(const std::function<void(const JournalRecord&, Place)>& visit) {
  store_.scan(KeyRange::of(space_, owner_), [&](const Key& key, std::string_view bytes) {
    filling_ = &add_block(key.item);
    for (JournalReader reader(bytes); !reader.done();) {
      const std::size_t offset = reader.offset();
      const JournalRecord record = reader.read();
      visit(record, add_record(record.kind != JournalRecord::Kind::value, reader.offset() - offset));
    }
    drop_if_dead(*std::exchange(filling_, nullptr));
  });
}

[[gnu::flatten]] Journal::Place Journal::append(const JournalRecord& record) {
  if (filling_ != nullptr && filling_->size >= limits_.block_bytes) close_block();
  if (filling_ == nullptr) {
    filling_ = &add_block(store_.next_id());
    const std::size_t likely_size =
        std::min(limits_.block_bytes, std::max(appended_since_flush_, appended_for_last_flush_));
    writer_.reserve(likely_size + likely_size / 16);
  }
  writer_.write(record);
  const std::size_t size = writer_.bytes().size() - filling_->size;
  appended_since_flush_ += size;
  return add_record(record.kind == JournalRecord::Kind::erasure, size);
}

void Journal::release(Place& place) {
  Block* block = std::exchange(place.block, nullptr);
  if (block == nullptr) return;
  block->live_bytes -= place.size;
  live_bytes_ -= place.size;
  if (block->live_bytes == 0) drop_if_dead(*block);
}

void Journal::erase(std::string_view key, Place& place) {
  if (place.block == nullptr) return;
  release(place);
  if (!is_spilled(space_)) std::ignore = append({key, JournalRecord::Kind::erasure});
}

void Journal::flush() {
  // Reading back twice what was appended outpaces the growth, and keeps each commit's share of the work in proportion.
  std::size_t allowance = 2 * (appended_since_flush_ + block_cost);
  while (allowance > 0 && !blocks_.empty() && is_mostly_dead() && &blocks_.front() != filling_) {
    allowance -= std::min(allowance, blocks_.front().size + block_cost);
    move_live_records(blocks_.front());
  }
  if (filling_ != nullptr) close_block();
  appended_for_last_flush_ = std::exchange(appended_since_flush_, 0);
}

void Journal::erase_all() {
  filling_ = nullptr;
  writer_ = {};
  while (!blocks_.empty()) drop(blocks_.front());
  live_bytes_ = 0;
}

Value Journal::read(const Place& place) const {
  Value block = place.block == filling_ ? Value{nullptr, writer_.bytes()}
                                        : store_.read_cached(key_of(*place.block), place.block->written_in);
  block.bytes = block.bytes.substr(place.offset, place.size);
  return block;
}

Journal::Block& Journal::add_block(Id id) {
  Block& block = *new Block;
  block.id = id;
  blocks_.push_back(block);
  return block;
}

Journal::Place Journal::add_record(bool erases, std::size_t size) {
  Block& block = *filling_;
  const Place place{&block, static_cast<std::uint32_t>(block.size), static_cast<std::uint32_t>(size)};
  block.size += size;
  total_bytes_ += size;
  if (erases) {
    block.has_erasures = true;
    return {};
  }
  block.live_bytes += size;
  live_bytes_ += size;
  return place;
}

void Journal::close_block() {
  Block& block = *std::exchange(filling_, nullptr);
  std::string bytes = writer_.finish();
  if (is_dead(block)) return drop(block);
  block.written_in = store_.open_commit();
  store_.put(key_of(block), std::move(bytes));
}

bool Journal::is_dead(const Block& block) const {
  return block.live_bytes == 0 && &block != filling_ && (!block.has_erasures || &block == &blocks_.front());
}

void Journal::drop_if_dead(Block& block) {
  if (is_dead(block)) drop(block);
  while (!blocks_.empty() && is_dead(blocks_.front())) drop(blocks_.front());
}

void Journal::drop(Block& block) {
  store_.erase(key_of(block));
  total_bytes_ -= block.size;
  blocks_.erase_and_dispose(blocks_.iterator_to(block), std::default_delete<Block>());
}

bool Journal::is_mostly_dead() const {
  const std::size_t dead_bytes = total_bytes_ - live_bytes_ + blocks_.size() * block_cost;
  return dead_bytes > live_bytes_ + limits_.dead_bytes_tolerated;
}

// Moving the block's last live record drops it.
void Journal::move_live_records(Block& block) {
  const Value stored = store_.read(key_of(block), block.written_in);
  JournalReader reader(stored.bytes);
  for (std::size_t left = block.live_bytes; left > 0;) {
    const std::size_t offset = reader.offset();
    const JournalRecord record = reader.read();
    Place* place = locate_(record.key);
    if (place == nullptr || place->block != &block || place->offset != offset) continue;
    left -= place->size;
    const Place moved = append(record);
    release(*place);
    *place = moved;
  }
}

}  // namespace leveret::storage
