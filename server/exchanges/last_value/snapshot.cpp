#include "server/exchanges/last_value/snapshot.h"

namespace leveret::last_value {
namespace {

// A listed key takes about as much memory as this many deferred keys.
constexpr std::size_t deferred_keys_per_listed = 4;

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

Snapshot::Snapshot(const Binding& binding, bool is_pattern, Keys keys, const Selection& selection)
    : keys_(keys),
      selection_(selection),
      pattern_(binding.key),
      phase_(selection.since ? Phase::listing : Phase::walking),
      range_(binding.key.substr(0, first_wildcard(binding.key))),
      next_key_(range_.substr(0, range_.size() - 1)) {
  if (is_pattern) return;
  listed_.insert(binding.key);
  phase_ = Phase::visiting_listed;
}

bool Snapshot::advance(Slice& slice, std::size_t most_deferred, const Send& send) {
  do {
    if (is_reading_blocks_) {
      read_blocks(slice, send);
    } else if (phase_ == Phase::listing) {
      list_changes(slice, most_deferred / deferred_keys_per_listed);
    } else {
      if (phase_ == Phase::visiting_listed) visit_listed(slice, most_deferred, send);
      if (phase_ == Phase::walking) walk(slice, most_deferred, send);
      if (phase_ == Phase::scanning) scan(slice, most_deferred, send);
      is_reading_blocks_ = phase_ == Phase::walked || awaiting_blocks_ >= most_deferred;
    }
    if (phase_ == Phase::walked && blocks_.empty()) return true;
  } while (slice.take_step());
  return false;
}

bool Snapshot::has_yet_to_reach(std::string_view key) const {
  switch (phase_) {
    case Phase::listing: return true;
    case Phase::visiting_listed: return listed_.contains(key);
    case Phase::walking: return key >= next_key_;
    case Phase::scanning:
    case Phase::walked: break;
  }
  return false;
}

void Snapshot::list_changes(Slice& slice, std::size_t most_listed) {
  while (listed_.size() <= most_listed) {
    if (!slice.take_step()) return;
    const MessageMap& map = is_listing_deletions_ ? keys_.deletions : keys_.values;
    if (const KeptMessage* entry = map.next_changed(next_index_, selection_.since.value_or(0))) {
      if (matches(entry->key())) listed_.insert(entry->key());
      next_index_ = std::size_t{entry->index()} + 1;
    } else if (!std::exchange(is_listing_deletions_, true)) {
      next_index_ = 0;
    } else {
      phase_ = Phase::visiting_listed;
      return;
    }
  }
  listed_.clear();
  phase_ = Phase::walking;
}

void Snapshot::visit_listed(Slice& slice, std::size_t most_deferred, const Send& send) {
  for (; !listed_.empty() && awaiting_blocks_ < most_deferred && slice.take_step(); listed_.erase(listed_.begin()))
    visit(keys_.find(*listed_.begin()), send);
  if (listed_.empty()) phase_ = Phase::walked;
}

void Snapshot::walk(Slice& slice, std::size_t most_deferred, const Send& send) {
  const bool covers_every_key = range_.empty() && next_key_.empty() && !selection_.has_deletions();
  if (const MessageMap& values = keys_.values;
      covers_every_key && values.has_cold_messages() && values.end_index() / IndexSet::word_bits <= most_deferred) {
    next_index_ = 0;
    scan_end_ = values.end_index();
    deferred_.insert_all_below(static_cast<std::uint32_t>(scan_end_));
    phase_ = Phase::scanning;
    return;
  }
  // The pattern's literal words may be a whole key. Keys that sort between that key and `range_` cannot match.
  if (next_key_.size() < range_.size()) {
    visit(keys_.find(next_key_), send);
    next_key_ = range_;
  }
  const KeptMessage* value = keys_.values.orders().first_key_from(next_key_);
  const KeptMessage* deletion =
      selection_.has_deletions() ? keys_.deletions.orders().first_key_from(next_key_) : nullptr;
  while (true) {
    const bool is_deletion = deletion != nullptr && (value == nullptr || deletion->key() < value->key());
    const KeptMessage* entry = is_deletion ? deletion : value;
    if (entry == nullptr || !entry->key().starts_with(range_)) {
      phase_ = Phase::walked;
      return;
    }
    if (awaiting_blocks_ >= most_deferred || !slice.take_step()) {
      next_key_ = entry->key();
      return;
    }
    visit({entry, is_deletion}, send);
    if (is_deletion) {
      deletion = keys_.deletions.orders().next_key(*entry);
    } else {
      value = keys_.values.orders().next_key(*entry);
    }
  }
}

// A key with a history is never deferred, since its past must be sent together with its value.
void Snapshot::visit(KeyState state, const Send& send) {
  if (!selection_.has(state) || !matches(state.entry->key())) return;
  const storage::Id block = state.is_deletion || selection_.history > 1 ? 0 : state.entry->cold_block();
  if (block == 0) return send(state);
  deferred_.insert(state.entry->index());
  await_block(block, state.entry->index());
}

void Snapshot::scan(Slice& slice, std::size_t most_deferred, const Send& send) {
  for (; next_index_ < scan_end_; ++next_index_) {
    if (awaiting_blocks_ >= most_deferred || !slice.take_step()) return;
    keys_.values.prefetch_entry(next_index_ + 4 * prefetch_lead);
    if (const KeptMessage* soon = keys_.values.at_index(next_index_ + prefetch_lead)) soon->prefetch_parts();
    const KeptMessage* entry = keys_.values.at_index(next_index_);
    if (!has_deferred(entry)) continue;
    cancel_deferred(entry);
    visit({entry}, send);
  }
  phase_ = Phase::walked;
}

void Snapshot::await_block(storage::Id block, std::uint32_t index) {
  blocks_[block].push_back(index);
  ++awaiting_blocks_;
}

void Snapshot::read_blocks(Slice& slice, const Send& send) {
  while (!blocks_.empty() && slice.take_step()) {
    const storage::Id block = blocks_.begin()->first;
    std::vector<std::uint32_t>& indexes = blocks_.begin()->second;
    if (indexes.size() > prefetch_lead) keys_.values.prefetch_entry(indexes[indexes.size() - 1 - prefetch_lead]);
    const std::uint32_t index = indexes.back();
    indexes.pop_back();
    --awaiting_blocks_;
    if (indexes.empty()) blocks_.erase(blocks_.begin());
    const KeptMessage* entry = deferred_.contains(index) ? keys_.values.at_index(index) : nullptr;
    if (entry == nullptr) continue;
    // The journal may have moved the entry to a later block since it was deferred.
    if (const storage::Id now_in = entry->cold_block(); now_in > block) {
      await_block(now_in, index);
    } else {
      deferred_.erase(index);
      send({entry});
    }
  }
  is_reading_blocks_ = !blocks_.empty();
}

}  // namespace leveret::last_value
