#pragma once

#include <cstdint>
#include <fmt/core.h>
#include <stdexcept>
#include <utility>
#include <vector>

#include "bench/perf/payload.h"

namespace leveret::perf {

// Requires each publisher's messages in order. A gap is only counted, so that the run can go on and say how many were
// lost; a message that then comes late is an error.
class Arrivals {
 public:
  explicit Arrivals(std::size_t publishers) : expected_(publishers) {}

  // Returns how many messages this one accounts for: itself, and those that it has overtaken.
  [[nodiscard]] std::uint64_t add(const Stamp& stamp) {
    if (stamp.publisher >= expected_.size()) throw std::runtime_error("a message came from no known publisher");
    const std::uint64_t expected = std::exchange(expected_[stamp.publisher], stamp.sequence + 1);
    if (stamp.sequence < expected) reject(stamp, expected);
    return stamp.sequence + 1 - expected;
  }

 private:
  [[noreturn, gnu::noinline]] static void reject(const Stamp& stamp, std::uint64_t expected) {
    throw std::runtime_error(fmt::format("publisher {}'s message {} came where its message {} was due", stamp.publisher,
                                         stamp.sequence, expected));
  }

  std::vector<std::uint64_t> expected_;  // By publisher.
};

}  // namespace leveret::perf
