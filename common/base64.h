#pragma once

#include <boost/beast/core/detail/base64.hpp>
#include <optional>
#include <string>

namespace leveret {

[[nodiscard]] inline std::string to_base64(std::string_view bytes) {
  namespace base64 = boost::beast::detail::base64;
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

// Nothing unless `text` is padded base64 and no more.
[[nodiscard]] inline std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const auto [written, read] = boost::beast::detail::base64::decode(bytes.data(), text.data(), text.size());
  if (text.size() % 4 != 0 || !std::string_view("==").starts_with(text.substr(read))) return std::nullopt;
  bytes.resize(written);
  return bytes;
}

}  // namespace leveret
