#include "server/exchanges/last_value/snapshot.h"

namespace leveret::last_value {
namespace {

std::size_t first_wildcard(std::string_view pattern) {
  for (std::size_t begin = 0; begin < pattern.size();) {
    const std::string_view word = pattern.substr(begin, pattern.find('.', begin) - begin);
    if (word == "*" || word == "#") return begin;
    begin += word.size() + 1;
  }
  return std::string_view::npos;
}

}  // namespace

bool has_wildcard(std::string_view pattern) { return first_wildcard(pattern) != std::string_view::npos; }

Snapshot::Snapshot(const Binding& binding, MessageMap& values)
    : values_(values),
      pattern_(binding.key),
      range_(binding.key.substr(0, first_wildcard(binding.key))),
      next_key_(range_.substr(0, range_.size() - 1)) {}

bool Snapshot::advance(Slice& slice, std::size_t most_deferred, const Send& send) {
  do {
    if (is_reading_blocks_) {
      read_blocks(slice, send);
    } else {
      walk(slice, most_deferred, send);
    }
    if (walked_ && blocks_.empty()) return true;
  } while (slice.take_step());
  return false;
}

void Snapshot::walk(Slice& slice, std::size_t most_deferred, const Send& send) {
  // The pattern's literal words may be a whole key. Keys that sort between that key and `range_` cannot match.
  if (next_key_.size() < range_.size()) {
    if (const KeptMessage* stem = values_.find(next_key_)) visit(*stem, send);
    next_key_ = range_;
  }
  const KeptMessage* entry = values_.orders().first_key_from(next_key_);
  const auto is_in_range = [&] { return entry != nullptr && entry->key().starts_with(range_); };
  for (; is_in_range() && deferred_.size() < most_deferred && slice.take_step();
       entry = values_.orders().next_key(*entry))
    visit(*entry, send);
  walked_ = !is_in_range();
  if (!walked_) next_key_ = entry->key();
  is_reading_blocks_ = walked_ || deferred_.size() >= most_deferred;
}

void Snapshot::visit(const KeptMessage& entry, const Send& send) {
  if (!pattern_.matches(entry.key())) return;
  const storage::Id block = entry.cold_block();
  if (block == 0) return send(entry);
  deferred_.insert(&entry);
  blocks_[block].push_back(&entry);
}

void Snapshot::read_blocks(Slice& slice, const Send& send) {
  while (!blocks_.empty() && slice.take_step()) {
    const storage::Id block = blocks_.begin()->first;
    std::vector<const KeptMessage*>& entries = blocks_.begin()->second;
    const KeptMessage* entry = entries.back();
    entries.pop_back();
    if (entries.empty()) blocks_.erase(blocks_.begin());
    if (!deferred_.contains(entry)) continue;
    // The journal may have moved the entry to a later block since it was deferred.
    if (const storage::Id now_in = entry->cold_block(); now_in > block) {
      blocks_[now_in].push_back(entry);
    } else {
      deferred_.erase(entry);
      send(*entry);
    }
  }
  is_reading_blocks_ = !blocks_.empty();
}

}  // namespace leveret::last_value
