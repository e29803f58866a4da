#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace leveret {

// Returns nullopt unless all of `text` is a decimal number that fits T. It may have no space, and no plus sign.
template <typename T>
[[nodiscard]] std::optional<T> parse_number(std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace leveret
