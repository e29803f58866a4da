#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <vector>

#include "bench/perf/histogram.h"
#include "bench/perf/key_share.h"
#include "bench/perf/link.h"
#include "bench/perf/payload.h"
#include "bench/perf/workload.h"

namespace leveret::perf {

// Publishes numbered messages, going round its share of the keys.
class Publisher {
 public:
  Publisher(const Address& address, const Workload& workload, const std::string& exchange, const Payload& payload,
            std::size_t index, Histogram& confirm_times);

  [[nodiscard]] Link& link() { return link_; }
  [[nodiscard]] std::uint64_t published() const { return published_; }
  // All publishes up to this many are confirmed, or need not be.
  [[nodiscard]] std::uint64_t settled() const { return sent_at_.empty() ? published_ : confirmed_; }

  // Appends up to `most` messages, as its window and output allow. Returns how many.
  std::uint64_t publish(std::uint64_t most, Clock::time_point now);
  void take_events(Clock::time_point now);

  [[nodiscard]] std::size_t key_count() const { return keys_.size(); }
  [[nodiscard]] std::size_t key_of(std::uint64_t sequence) const { return keys_.key_of(sequence); }

  [[nodiscard]] std::uint64_t keys_used() const { return std::min<std::uint64_t>(published_, keys_.size()); }
  [[nodiscard]] bool is_last_for_its_key(std::uint64_t sequence) const { return sequence + keys_.size() >= published_; }

  void on_confirm(std::uint64_t tag, bool multiple);
  static void on_delivery(std::uint64_t, std::string_view) { throw std::runtime_error("a publisher got a delivery"); }

 private:
  Link link_;
  std::size_t index_;
  Histogram& confirm_times_;
  KeyShare keys_;
  protocol::Buffer frames_;  // One whole publish, to be copied and stamped.
  std::size_t digits_offset_ = 0;
  std::size_t stamp_offset_ = 0;

  std::uint64_t published_ = 0;
  std::uint64_t confirmed_ = 0;
  std::vector<Clock::time_point> sent_at_;  // A ring over the confirm window. Zero once confirmed.
  Clock::time_point now_;
};

// Returns every key that one of them has published to.
[[nodiscard]] std::set<std::size_t> keys_used(const std::deque<Publisher>& publishers);

}  // namespace leveret::perf
