#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace leveret {

// Editors on Windows put this before UTF-8 text.
inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

void remove_byte_order_mark(std::string& text);

// Returns the file's text without any byte order mark. Throws std::runtime_error, naming the file and the cause.
[[nodiscard]] std::string read_text_file(const std::string& path, std::size_t most_mebibytes);

}  // namespace leveret
