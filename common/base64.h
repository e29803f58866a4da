#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace leveret {

// Both require less than 1.5 GiB, since OpenSSL counts in an int.
[[nodiscard]] std::string to_base64(std::string_view bytes);
// Returns nullopt unless `text` is padded base64 and nothing else.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace leveret
