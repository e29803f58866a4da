#pragma once

#include <string_view>

namespace leveret {

// Dotted numbers and nothing else, because clients parse it.
inline constexpr std::string_view version = "0.1.0";

}  // namespace leveret
