#pragma once

#include <chrono>
#include <string>

namespace leveret::ctl {

using WallTime = std::chrono::sys_time<std::chrono::milliseconds>;

[[nodiscard]] inline WallTime wall_now() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

// Reads a duration such as 500ms, 2s, 1.5m, 3h or 1d. A bare number is seconds. Throws std::invalid_argument.
[[nodiscard]] std::chrono::milliseconds parse_duration(const std::string& text);
// Reads a date and time, a time of day, which means the next such, or a duration from now. A time with no offset is
// local. Throws std::invalid_argument.
[[nodiscard]] WallTime parse_time(const std::string& text);

}  // namespace leveret::ctl
