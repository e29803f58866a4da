#pragma once

#include <string>
#include <string_view>

#include "protocol/error.h"

namespace leveret::last_value {

// A merge runs on the broker thread without pausing, so these limits bound the patch, the document and the result.
inline constexpr std::size_t most_json_bytes = 1U << 20U;
inline constexpr std::size_t most_json_depth = 64;

// Applies a JSON merge patch (RFC 7386). An empty `document` counts as absent. Values keep their text, so no number is
// rounded, and members keep their order.
[[nodiscard]] protocol::MaybeError merge_patch(std::string_view document, std::string_view patch, std::string& merged);

}  // namespace leveret::last_value
