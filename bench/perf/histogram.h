#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

namespace leveret::perf {

// Counts durations in buckets less than 1% wide, so that every message can be recorded.
class Histogram {
 public:
  void record(std::chrono::nanoseconds duration) {
    const auto value = static_cast<std::uint64_t>(duration.count());
    const auto shift = static_cast<unsigned>(std::bit_width(value >> precision_bits));
    ++counts_[(std::size_t{shift} << precision_bits) + (value >> shift)];
    ++total_;
  }

  void add(const Histogram& other) {
    std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus());
    total_ += other.total_;
  }

  // The upper edge of the bucket that holds this fraction of the records; zero if there are none.
  [[nodiscard]] double microseconds_at(double fraction) const {
    const auto wanted = static_cast<std::uint64_t>(std::ceil(fraction * static_cast<double>(total_)));
    std::uint64_t seen = 0;
    for (std::size_t bucket = 0; bucket < counts_.size() && total_ > 0; ++bucket) {
      seen += counts_[bucket];
      if (seen < wanted) continue;
      const std::size_t leading_bits = bucket & ((1U << precision_bits) - 1);
      return std::ldexp(static_cast<double>(leading_bits + 1), static_cast<int>(bucket >> precision_bits)) / 1000;
    }
    return 0;
  }

 private:
  static constexpr unsigned precision_bits = 8;

  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(std::size_t{64} << precision_bits);
  std::uint64_t total_ = 0;
};

}  // namespace leveret::perf
