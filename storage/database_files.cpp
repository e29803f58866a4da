#include "storage/database_files.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <fmt/core.h>

#include "storage/checksum.h"
#include "storage/error.h"

namespace leveret::storage {

std::map<std::uint64_t, std::filesystem::path> numbered_files(const std::filesystem::path& folder,
                                                              std::string_view extension) {
  std::map<std::uint64_t, std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    std::uint64_t number = 0;
    const auto [rest, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (error == std::errc() && rest == extension) files[number] = entry.path();
  }
  return files;
}

InputFile::InputFile(const std::filesystem::path& path) : file_(path, std::ios::binary) {
  if (!file_) throw Error(fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(errno)));
  size_ = std::filesystem::file_size(path);
}

std::string InputFile::read(std::size_t offset, std::size_t count) {
  constexpr std::size_t sector_bytes = 4096;
  std::string bytes(std::min(count, size_ - std::min(offset, size_)), '\xFF');
  const auto fill = [&](std::size_t from, std::size_t length) {
    file_.clear();
    file_.seekg(static_cast<std::streamoff>(offset + from));
    return file_.read(bytes.data() + from, static_cast<std::streamsize>(length)).good();
  };
  if (fill(0, bytes.size())) return bytes;
  for (std::size_t from = 0; from < bytes.size(); from += sector_bytes) {
    fill(from, std::min(sector_bytes, bytes.size() - from));
  }
  return bytes;
}

std::uint32_t masked_checksum(std::string_view bytes) { return std::rotr(extend_crc32c(0, bytes), 15) + 0xA282EAD8U; }

}  // namespace leveret::storage
