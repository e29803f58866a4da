#pragma once

#include <cstdint>
#include <fmt/core.h>
#include <stdexcept>
#include <vector>

#include "bench/perf/payload.h"

namespace leveret::perf {

// Requires every message of every publisher, once and in order. A gap is counted as lost, so that the run can go on and
// say how many were; a message that then comes late is an error.
class Arrivals {
 public:
  explicit Arrivals(std::size_t publishers) : expected_(publishers) {}

  // Includes the lost ones, since they are no longer in flight.
  [[nodiscard]] std::uint64_t received() const { return received_; }
  [[nodiscard]] std::uint64_t lost() const { return lost_; }

  void add(const Stamp& stamp) {
    if (stamp.publisher >= expected_.size()) throw std::runtime_error("a message came from no known publisher");
    if (stamp.sequence != expected_[stamp.publisher]) skip_to(stamp);
    ++expected_[stamp.publisher];
    ++received_;
  }

 private:
  [[gnu::noinline]] void skip_to(const Stamp& stamp) {
    std::uint64_t& expected = expected_[stamp.publisher];
    if (stamp.sequence < expected) {
      throw std::runtime_error(fmt::format("publisher {}'s message {} came where its message {} was due",
                                           stamp.publisher, stamp.sequence, expected));
    }
    lost_ += stamp.sequence - expected;
    received_ += stamp.sequence - expected;
    expected = stamp.sequence;
  }

  std::vector<std::uint64_t> expected_;  // By publisher.
  std::uint64_t received_ = 0;
  std::uint64_t lost_ = 0;
};

}  // namespace leveret::perf
