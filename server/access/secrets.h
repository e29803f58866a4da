#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace leveret {

// Returns the message's HMAC-SHA256, which has `signature_bytes` bytes.
[[nodiscard]] std::string signature_of(std::string_view message, std::string_view key);
inline constexpr std::size_t signature_bytes = 32;

// The time taken does not depend on where the two differ.
[[nodiscard]] bool are_same_secret(std::string_view left, std::string_view right);

}  // namespace leveret
