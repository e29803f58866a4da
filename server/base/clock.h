#pragma once

#include <chrono>
#include <cstdint>

namespace leveret {

using TimePoint = std::chrono::sys_time<std::chrono::microseconds>;
using Milliseconds = std::chrono::milliseconds;

inline constexpr TimePoint never = TimePoint::max();
// For a wait that is worked out in floating point, which must be capped before it is rounded.
inline constexpr std::chrono::duration<double, std::milli> longest_wait = std::chrono::days(100 * 365);

// Rounded up to a whole millisecond, so that nothing is early and neighbours share one wake-up.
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
