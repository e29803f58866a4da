#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>

// The framing that RESP and NATS share: lines that end with CR LF, and counted bytes that end the same way.
namespace leveret::perf {

// Removes a line from the front of `bytes`, and returns it without its end. Returns nullopt if it is not all there.
[[nodiscard]] inline std::optional<std::string_view> take_line(std::string_view& bytes) {
  const std::size_t end = bytes.find('\r');
  if (end == std::string_view::npos || end + 2 > bytes.size()) return std::nullopt;
  const std::string_view line(bytes.data(), end);
  bytes.remove_prefix(end + 2);
  return line;
}

// Does the same for `count` bytes of any value.
[[nodiscard]] inline std::optional<std::string_view> take_counted(std::string_view& bytes, std::size_t count) {
  if (count + 2 > bytes.size()) return std::nullopt;
  if (bytes[count] != '\r') throw std::runtime_error("a body arrived with the wrong length");
  const std::string_view taken(bytes.data(), count);
  bytes.remove_prefix(count + 2);
  return taken;
}

// Returns the decimal number that `text` starts with.
[[nodiscard]] inline std::optional<std::int64_t> number_in(std::string_view text) {
  std::int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

// Returns what stands between the first `label` and the next of the `ends`, or nothing if there is no such label.
[[nodiscard]] inline std::string_view text_after(std::string_view text, std::string_view label, std::string_view ends) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + label.size());
  return text.substr(0, text.find_first_of(ends));
}

}  // namespace leveret::perf
