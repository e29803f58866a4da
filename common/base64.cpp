#include "common/base64.h"

#include <algorithm>
#include <openssl/evp.h>

namespace leveret {
namespace {

std::size_t convert(auto function, std::string& out, std::string_view in) {
  return static_cast<std::size_t>(function(reinterpret_cast<unsigned char*>(out.data()),
                                           reinterpret_cast<const unsigned char*>(in.data()),
                                           static_cast<int>(in.size())));
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  convert(EVP_EncodeBlock, text, bytes);
  return text;
}

// OpenSSL skips white space at either end, and decodes "=" anywhere as zeros. Skipping makes its result short.
std::optional<std::string> from_base64(std::string_view text) {
  const std::string_view padding = text.substr(std::min(text.find('='), text.size()));
  if (text.size() % 4 != 0 || !std::string_view("==").starts_with(padding)) return std::nullopt;
  std::string bytes(text.size() / 4 * 3, '\0');
  if (convert(EVP_DecodeBlock, bytes, text) != bytes.size()) return std::nullopt;
  bytes.resize(bytes.size() - padding.size());
  return bytes;
}

}  // namespace leveret
