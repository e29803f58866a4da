#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace leveret {

// Requires that the text is under 2 GiB, because OpenSSL counts in an int. The largest message fits.
[[nodiscard]] std::string to_base64(std::string_view bytes);
// Returns nullopt unless `text` is padded base64 and nothing else.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace leveret
