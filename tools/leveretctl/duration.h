#pragma once

#include <chrono>
#include <string>

namespace leveret::ctl {

// Such as 500ms, 2s, 1.5m, 3h or 1d; a bare number is seconds. Throws std::invalid_argument.
[[nodiscard]] std::chrono::milliseconds parse_duration(const std::string& text);

}  // namespace leveret::ctl
