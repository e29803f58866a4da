#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "server/base/clock.h"

namespace leveret {

// The last hour of a few figures, in a bounded number of samples. Figures that do not change take no room.
class TimeSeries {
 public:
  using Figures = std::array<std::uint64_t, 7>;

  static constexpr std::chrono::seconds interval{5};
  static constexpr std::chrono::hours span{1};
  // This many keep every sample of the last ten minutes, and about one a minute before that.
  static constexpr std::size_t most_samples = 184;

  [[nodiscard]] std::size_t size() const { return samples_.size(); }

  // Requires that `time` is later than any before, that the figures changed only in the `interval` before it, and that
  // `room` is at least 2.
  void record(TimePoint time, const Figures& figures, std::size_t room);
  // Interpolates between samples. Before the first one, every figure is zero.
  [[nodiscard]] Figures at(TimePoint time) const;

 private:
  struct Sample {
    TimePoint time;
    Figures figures;
  };

  void drop_least_missed();

  std::vector<Sample> samples_;  // The oldest first.
};

}  // namespace leveret
