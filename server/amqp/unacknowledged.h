#pragma once

#include <algorithm>
#include <cstdint>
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
  };

  void add(Entry entry) { entries_.push_back(std::move(entry)); }

  // Removes the entry for `tag`, or with `multiple` all up to it, and passes each to `settle`, which may add entries.
  // Tag 0 with `multiple` means all. False, with nothing removed, if the tag is not outstanding.
  [[nodiscard]] bool remove(std::uint64_t tag, bool multiple, const auto& settle) {
    std::size_t end = entries_.size();
    if (tag != 0 || !multiple) {
      const std::size_t position = find(tag);
      if (position == entries_.size() || entries_[position].tag != tag || !entries_[position].queue) return false;
      end = position + 1;
    }
    for (std::size_t position = multiple ? first_ : end - 1; position < end; ++position) {
      if (!entries_[position].queue) continue;
      ++gaps_;
      settle(Entry(std::move(entries_[position])));
    }
    close_gaps();
    return true;
  }

 private:
  [[nodiscard]] std::size_t find(std::uint64_t tag) const {
    if (first_ < entries_.size() && entries_[first_].tag == tag) return first_;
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
