#pragma once

#include <boost/nowide/utf/convert.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <string>
#include <string_view>

namespace leveret {

// Returns `bytes` with each invalid UTF-8 sequence replaced.
[[nodiscard]] inline std::string as_utf8(std::string_view bytes) {
  return boost::nowide::utf::convert_string<char>(bytes.data(), bytes.data() + bytes.size());
}

[[nodiscard]] inline std::string percent_encoded(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

}  // namespace leveret
