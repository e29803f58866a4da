#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <vector>

#include "server/amqp/channel/subscription.h"

namespace leveret {

// A channel's outstanding deliveries, in tag order. It contains no messages: they stay in their queues' pages, and so
// can leave memory. A settled entry leaves a gap, and gaps are closed when they are the majority.
class Unacknowledged {
 public:
  struct Entry {
    std::uint64_t tag = 0;
    DeliveryHandle handle;
    QueuePtr queue;                // Null in a gap.
    SubscriptionPtr subscription;  // Null for basic.get.
    TimePoint deadline = never;    // When the acknowledgement times out.
  };

  [[nodiscard]] std::size_t size() const { return entries_.size() - gaps_; }
  void add(Entry entry) { entries_.push_back(std::move(entry)); }

  // Removes and returns the entries tagged up to `last`, which may include gaps. For speed it moves whichever is
  // smaller, the part taken or the part left.
  [[nodiscard]] std::vector<Entry> take_through(std::uint64_t last) {
    const auto taken_count = static_cast<std::ptrdiff_t>(find(last + 1));
    const auto end = entries_.begin() + taken_count;
    std::vector<Entry> taken;
    if (const auto first = entries_.begin() + static_cast<std::ptrdiff_t>(first_); end - first < entries_.end() - end) {
      taken.assign(std::make_move_iterator(first), std::make_move_iterator(end));
      gaps_ += static_cast<std::size_t>(std::ranges::count_if(taken, is_outstanding));
    } else {
      taken = std::exchange(entries_, {std::make_move_iterator(end), std::make_move_iterator(entries_.end())});
      taken.erase(taken.begin() + taken_count, taken.end());
      gaps_ = entries_.size() - static_cast<std::size_t>(std::ranges::count_if(entries_, is_outstanding));
      first_ = 0;
    }
    close_gaps();
    return taken;
  }

  // While a transaction may yet be rolled back, its entries' gaps are kept for them.
  void keep_gaps(bool keeps) {
    keeps_gaps_ = keeps;
    close_gaps();
  }

  // Takes back entries that were removed.
  void restore(std::vector<Entry> entries) {
    std::erase_if(entries, [this](Entry& entry) { return fill_gap(entry); });
    if (entries.empty()) return;
    if (!std::ranges::is_sorted(entries, {}, &Entry::tag)) std::ranges::sort(entries, {}, &Entry::tag);
    std::erase_if(entries_, std::not_fn(is_outstanding));
    std::vector<Entry> merged;
    merged.reserve(entries.size() + entries_.size());
    std::merge(std::make_move_iterator(entries.begin()), std::make_move_iterator(entries.end()),
               std::make_move_iterator(entries_.begin()), std::make_move_iterator(entries_.end()),
               std::back_inserter(merged), [](const Entry& left, const Entry& right) { return left.tag < right.tag; });
    entries_ = std::move(merged);
    gaps_ = first_ = 0;
  }

  // Returns the entry with the earliest deadline, or null if none has a deadline. Scans every entry.
  [[nodiscard]] const Entry* most_urgent() const {
    const Entry* found = nullptr;
    for (const Entry& entry : entries_) {
      if (entry.queue && entry.deadline < (found != nullptr ? found->deadline : never)) found = &entry;
    }
    return found;
  }

  [[nodiscard]] bool contains(std::uint64_t tag) const {
    const std::size_t position = find(tag);
    return position < entries_.size() && entries_[position].tag == tag && entries_[position].queue;
  }

  // Removes the entries tagged from `first` to `last`, and passes each to `settle`. The callback may add later entries,
  // and returns false to stop.
  void remove(std::uint64_t first, std::uint64_t last, const auto& settle) {
    for (std::size_t position = find(first); position < entries_.size() && entries_[position].tag <= last; ++position) {
      if (!entries_[position].queue) continue;
      ++gaps_;
      if (!settle(Entry(std::move(entries_[position])))) break;
    }
    close_gaps();
  }

 private:
  static constexpr auto is_outstanding = [](const Entry& entry) { return entry.queue != nullptr; };

  [[nodiscard]] std::size_t find(std::uint64_t tag) const {
    if (first_ < entries_.size() && entries_[first_].tag >= tag) return first_;
    return position_of(tag);
  }

  // Tags mostly run on without a break, and then no search is needed.
  [[nodiscard]] std::size_t position_of(std::uint64_t tag) const {
    if (entries_.empty() || tag > entries_.back().tag) return entries_.size();
    const std::uint64_t from_end = entries_.back().tag - tag;
    if (from_end < entries_.size() && entries_.rbegin()[static_cast<std::ptrdiff_t>(from_end)].tag == tag)
      return entries_.size() - 1 - from_end;
    return static_cast<std::size_t>(std::ranges::lower_bound(entries_, tag, {}, &Entry::tag) - entries_.begin());
  }

  // Returns false if the entry's gap has been closed.
  bool fill_gap(Entry& entry) {
    const std::size_t position = position_of(entry.tag);
    if (position == entries_.size() || entries_[position].tag != entry.tag) return false;
    entries_[position] = std::move(entry);
    --gaps_;
    first_ = std::min(first_, position);
    return true;
  }

  void close_gaps() {
    if (gaps_ * 2 > entries_.size() && !keeps_gaps_) {
      std::erase_if(entries_, std::not_fn(is_outstanding));
      gaps_ = first_ = 0;
      if (entries_.capacity() > capacity_kept && entries_.size() < entries_.capacity() / 8) entries_.shrink_to_fit();
    }
    while (first_ < entries_.size() && !entries_[first_].queue) ++first_;
  }

  static constexpr std::size_t capacity_kept = 4096;

  std::vector<Entry> entries_;
  std::size_t first_ = 0;  // Every entry before this position is a gap.
  std::size_t gaps_ = 0;
  bool keeps_gaps_ = false;
};

}  // namespace leveret
