#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <vector>

#include "bench/perf/histogram.h"
#include "bench/perf/key_share.h"
#include "bench/perf/message_template.h"
#include "bench/perf/workload.h"

namespace leveret::perf {

// Publishes numbered messages in any protocol, going round its share of the keys.
class Publisher {
 public:
  Publisher(const Workload& workload, const KeyNames& names, std::size_t index, Histogram& confirm_times);

  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] std::uint64_t published() const { return published_; }
  // All publishes up to this many are confirmed, or need not be.
  [[nodiscard]] std::uint64_t settled() const { return window_ == 0 ? published_ : confirmed_; }

  // Appends up to `most` messages, as its window and the output allow. Returns how many.
  std::uint64_t publish(Transport& transport, const MessageTemplate& message, std::uint64_t most,
                        Clock::time_point now);
  // Tags count from 1, and may come out of order.
  void confirm(std::uint64_t tag, bool multiple, Clock::time_point now);
  void confirm_oldest(Clock::time_point now) { confirm(confirmed_ + 1, true, now); }

  [[nodiscard]] std::size_t key_count() const { return keys_.size(); }
  [[nodiscard]] std::size_t key_of(std::uint64_t sequence) const { return keys_.key_of(sequence); }

  [[nodiscard]] std::uint64_t keys_used() const { return std::min<std::uint64_t>(published_, keys_.size()); }
  [[nodiscard]] bool is_last_for_its_key(std::uint64_t sequence) const { return sequence + keys_.size() >= published_; }

 private:
  [[nodiscard]] Clock::time_point& sent_at(std::uint64_t sequence) {
    return sent_at_[sequence & (sent_at_.size() - 1)];
  }

  std::size_t index_;
  Histogram& confirm_times_;
  KeyShare keys_;
  std::size_t window_;
  std::uint64_t published_ = 0;
  std::uint64_t confirmed_ = 0;
  std::vector<Clock::time_point> sent_at_;  // A ring over the window, a power of two long. Zero once confirmed.
};

// Returns every key that one of them has published to.
[[nodiscard]] std::set<std::size_t> keys_used(const std::deque<Publisher>& publishers);

}  // namespace leveret::perf
