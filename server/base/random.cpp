#include "server/base/random.h"

#include <cerrno>
#include <system_error>
#include <unistd.h>

namespace leveret {

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (::getentropy(bytes.data(), count) != 0) throw std::system_error(errno, std::generic_category(), "getentropy");
  return bytes;
}

std::string generate_name(std::string_view prefix) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string name(prefix);
  for (const char byte : random_bytes(22)) name += alphabet[static_cast<unsigned char>(byte) % alphabet.size()];
  return name;
}

}  // namespace leveret
