#pragma once

#include <string_view>

// The names that clients use with a cache; see docs/last-values.md. A front end uses them as any client would.
namespace leveret::last_value {

inline constexpr std::string_view operation_header = "x-lvc-op";
inline constexpr std::string_view condition_header = "x-lvc-if-revision";
inline constexpr std::string_view reply_header = "x-lvc-reply";
inline constexpr std::string_view replay_header = "x-lvc-replay";
inline constexpr std::string_view revision_header = "x-lvc-revision";
inline constexpr std::string_view end_header = "x-lvc-snapshot-end";
inline constexpr std::string_view reset_header = "x-lvc-reset";
inline constexpr std::string_view reason_header = "x-lvc-reason";

}  // namespace leveret::last_value
