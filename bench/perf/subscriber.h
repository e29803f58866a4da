#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "bench/perf/arrivals.h"
#include "bench/perf/group_arrivals.h"
#include "bench/perf/histogram.h"

namespace leveret::perf {

// Checks and counts what one consumer gets, in any protocol. Each message must be whole, and come once and in order.
class Subscriber {
 public:
  Subscriber(const Workload& workload, std::size_t index, const Payload& payload,
             const std::deque<Publisher>& publishers, Histogram& delivery_times)
      : index_(index), payload_(payload), delivery_times_(delivery_times), arrivals_(workload.publishers) {
    if (workload.groups > 0) group_arrivals_.emplace(workload, index % workload.groups, publishers);
  }

  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] std::uint64_t deliveries() const { return deliveries_; }
  // Counts the deliveries, and the messages that they have overtaken. None of these is in flight any more.
  [[nodiscard]] std::uint64_t accounted() const { return accounted_; }

  void take(std::string_view body, Clock::time_point now) { record(payload_.check(body), now); }

  // Takes the next bytes of a body that comes in parts. Returns whether they were its last.
  bool take_part(std::string_view part, std::size_t body_size, Clock::time_point now) {
    payload_.check_size(body_size);
    if (body_offset_ < Stamp::size) {
      const std::size_t count = part.copy(&stamp_[body_offset_], Stamp::size - body_offset_);
      part.remove_prefix(count);
      body_offset_ += count;
    }
    if (!part.empty()) payload_.check_part(body_offset_, part);
    body_offset_ += part.size();
    if (body_offset_ < body_size) return false;
    body_offset_ = 0;
    record(Stamp::read(stamp_.data()), now);
    return true;
  }
  // Returns how many bytes of the current body have come in parts.
  [[nodiscard]] std::size_t body_offset() const { return body_offset_; }

 private:
  void record(const Stamp& stamp, Clock::time_point now) {
    accounted_ += group_arrivals_ ? group_arrivals_->add(stamp) : arrivals_.add(stamp);
    ++deliveries_;
    delivery_times_.record(now - stamp.sent);
  }

  std::size_t index_;
  const Payload& payload_;
  Histogram& delivery_times_;
  std::uint64_t deliveries_ = 0;
  std::uint64_t accounted_ = 0;
  Arrivals arrivals_;
  std::optional<GroupArrivals> group_arrivals_;
  std::array<char, Stamp::size> stamp_{};
  std::size_t body_offset_ = 0;
};

}  // namespace leveret::perf
