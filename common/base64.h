#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace leveret {

// OpenSSL counts in an int, so the text must be under 2 GiB. That of the largest message is.
[[nodiscard]] std::string to_base64(std::string_view bytes);
// Returns nullopt unless `text` is padded base64 and nothing else.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace leveret
