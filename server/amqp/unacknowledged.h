#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "server/amqp/subscription.h"

namespace leveret {

// A channel's outstanding deliveries, in tag order. It holds no messages: those stay in their queues' pages, and so
// can leave memory. A settled entry leaves a gap, and gaps are closed when they are the majority.
class Unacknowledged {
 public:
  struct Entry {
    std::uint64_t tag = 0;
    Receipt receipt;
    QueuePtr queue;                // Null in a gap.
    SubscriptionPtr subscription;  // Null for basic.get.
    TimePoint deadline = never;    // For its acknowledgement.
  };

  [[nodiscard]] std::size_t size() const { return entries_.size() - gaps_; }
  void add(Entry entry) { entries_.push_back(std::move(entry)); }

  // Takes back entries that were removed.
  void restore(std::vector<Entry> entries) {
    if (entries.empty()) return;
    std::ranges::move(entries, std::back_inserter(entries_));
    std::erase_if(entries_, [](const Entry& entry) { return !entry.queue; });
    std::ranges::sort(entries_, {}, &Entry::tag);
    gaps_ = first_ = 0;
  }

  // The entry with the earliest deadline, or null if none has one. Looks at them all.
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

  // Removes the entries tagged from `first` to `last`, and passes each to `settle`, which may add later ones. It
  // returns false to be given no more.
  void remove(std::uint64_t first, std::uint64_t last, const auto& settle) {
    for (std::size_t position = find(first); position < entries_.size() && entries_[position].tag <= last; ++position) {
      if (!entries_[position].queue) continue;
      ++gaps_;
      if (!settle(Entry(std::move(entries_[position])))) break;
    }
    close_gaps();
  }

 private:
  [[nodiscard]] std::size_t find(std::uint64_t tag) const {
    if (first_ < entries_.size() && entries_[first_].tag >= tag) return first_;
    return static_cast<std::size_t>(std::ranges::lower_bound(entries_, tag, {}, &Entry::tag) - entries_.begin());
  }

  void close_gaps() {
    if (gaps_ * 2 > entries_.size()) {
      std::erase_if(entries_, [](const Entry& entry) { return !entry.queue; });
      gaps_ = first_ = 0;
      if (entries_.capacity() > capacity_kept && entries_.size() < entries_.capacity() / 8) entries_.shrink_to_fit();
    }
    while (first_ < entries_.size() && !entries_[first_].queue) ++first_;
  }

  static constexpr std::size_t capacity_kept = 4096;

  std::vector<Entry> entries_;
  std::size_t first_ = 0;  // All before it are gaps.
  std::size_t gaps_ = 0;
};

}  // namespace leveret
