#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace leveret {

// Counts each value in the first bucket whose bound it does not exceed. The last bucket has no bound.
template <const auto& Bounds>
struct Histogram {
  using Value = std::remove_cvref_t<decltype(Bounds)>::value_type;
  static constexpr auto bounds = Bounds;

  std::array<std::uint64_t, bounds.size() + 1> counts{};
  Value sum{};

  void record(Value value) {
    std::size_t bucket = 0;
    while (bucket < bounds.size() && value > bounds[bucket]) ++bucket;
    ++counts[bucket];
    sum += value;
  }
};

}  // namespace leveret
