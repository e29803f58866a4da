#include "common/text_file.h"

#include <array>
#include <fmt/core.h>
#include <fstream>
#include <stdexcept>
#include <system_error>

namespace leveret {

void remove_byte_order_mark(std::string& text) {
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
}

std::string read_text_file(const std::string& path, std::size_t most_mebibytes) {
  std::ifstream file(path);
  std::string text;
  for (std::array<char, 16384> piece{}; file.read(piece.data(), piece.size()).gcount() > 0;) {
    text.append(piece.data(), static_cast<std::size_t>(file.gcount()));
    if (text.size() > most_mebibytes << 20U) {
      throw std::runtime_error(fmt::format("{}: larger than the limit of {} MiB", path, most_mebibytes));
    }
  }
  if (!file.is_open() || file.bad()) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  if (text.find('\0') != std::string::npos) throw std::runtime_error(path + ": not UTF-8 text");
  remove_byte_order_mark(text);
  return text;
}

}  // namespace leveret
