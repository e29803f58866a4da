#pragma once

#include <boost/nowide/utf/convert.hpp>
#include <boost/nowide/utf/utf.hpp>
#include <string>
#include <string_view>

namespace leveret {

// Returns the size of the longest start of `bytes` that is valid UTF-8.
[[nodiscard]] inline std::size_t utf8_prefix_size(std::string_view bytes) {
  namespace utf = boost::nowide::utf;
  for (const char* next = bytes.begin(); next != bytes.end();) {
    const char* start = next;
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, bytes.end())))
      return static_cast<std::size_t>(start - bytes.begin());
  }
  return bytes.size();
}

[[nodiscard]] inline bool is_utf8(std::string_view bytes) { return utf8_prefix_size(bytes) == bytes.size(); }

// Returns whether `bytes` end before their first character does, as they may where a text was truncated.
[[nodiscard]] inline bool is_incomplete_character(std::string_view bytes) {
  namespace utf = boost::nowide::utf;
  const char* next = bytes.begin();
  return utf::utf_traits<char>::decode(next, bytes.end()) == utf::incomplete;
}

// Returns `bytes` with each invalid UTF-8 sequence replaced by U+FFFD.
[[nodiscard]] inline std::string as_utf8(std::string_view bytes) {
  return boost::nowide::utf::convert_string<char>(bytes.data(), bytes.data() + bytes.size());
}

// Passes each run of valid UTF-8 to `on_text`, and each byte between the runs to `on_invalid`. A run may be empty.
void split_utf8(std::string_view bytes, const auto& on_text, const auto& on_invalid) {
  while (!bytes.empty()) {
    const std::size_t valid = utf8_prefix_size(bytes);
    on_text(bytes.substr(0, valid));
    if (valid == bytes.size()) return;
    on_invalid(static_cast<unsigned char>(bytes[valid]));
    bytes.remove_prefix(valid + 1);
  }
}

}  // namespace leveret
