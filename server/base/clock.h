#pragma once

#include <chrono>
#include <cstdint>

namespace leveret {

using TimePoint = std::chrono::sys_time<std::chrono::microseconds>;
using Milliseconds = std::chrono::milliseconds;

inline constexpr TimePoint never = TimePoint::max();
// A wait that is computed in floating point must be capped at this before it is rounded.
inline constexpr std::chrono::duration<double, std::milli> longest_wait = std::chrono::days(100 * 365);

// Rounds up to a whole millisecond, so that no timer fires early and close deadlines share one wake-up.
[[nodiscard]] inline TimePoint deadline_after(TimePoint now, Milliseconds wait) {
  if (wait == Milliseconds::zero()) return now;
  if (wait >= std::chrono::floor<Milliseconds>(never - now)) return never;
  return std::chrono::ceil<Milliseconds>(now + wait);
}

[[nodiscard]] inline std::uint64_t to_stored(TimePoint deadline) {
  return deadline == never ? 0 : static_cast<std::uint64_t>(deadline.time_since_epoch().count());
}

[[nodiscard]] inline TimePoint from_stored(std::uint64_t deadline) {
  return deadline == 0 ? never : TimePoint(std::chrono::microseconds(deadline));
}

}  // namespace leveret
