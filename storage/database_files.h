#pragma once

#include <boost/endian/conversion.hpp>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "storage/key.h"

// Helpers for reading RocksDB's files directly. RocksDB itself silently skips some damage, and stops at the rest.
namespace leveret::storage {

// Values of at least this size are in blob files, and smaller ones in tables.
inline constexpr std::size_t smallest_blob_bytes = 1024;

// One version of a key, as a log or a table stores it. `value` is valid only during the visitor's call.
struct FileEntry {
  enum class Kind : std::uint8_t { deletion = 0, value = 1, range_deletion = 0xF, blob_reference = 0x11 };

  Key key;
  std::uint64_t sequence = 0;  // RocksDB's sequence number. The version with the highest is current.
  Kind kind = Kind::deletion;
  std::string_view value;
};

// Returns the files with that extension, keyed by number, which is the order in which they were made.
[[nodiscard]] std::map<std::uint64_t, std::filesystem::path> numbered_files(const std::filesystem::path& folder,
                                                                            std::string_view extension);

class InputFile {
 public:
  // Throws Error.
  explicit InputFile(const std::filesystem::path& path);

  [[nodiscard]] std::size_t size() const { return size_; }
  // The result is shorter at the end of the file. Each sector that the disk cannot read comes back as 0xFF bytes, which
  // fail every checksum and are not taken for a torn write.
  [[nodiscard]] std::string read(std::size_t offset, std::size_t count);
  [[nodiscard]] std::string read_all() { return read(0, size_); }

 private:
  std::ifstream file_;
  std::size_t size_ = 0;
};

// Requires that `bytes` has room for the number at `offset`.
template <std::unsigned_integral T>
[[nodiscard]] T little_endian(std::string_view bytes, std::size_t offset) {
  return boost::endian::endian_load<T, sizeof(T), boost::endian::order::little>(
      reinterpret_cast<const unsigned char*>(bytes.data() + offset));
}

// Returns the CRC32C, masked as logs and blob files store it.
[[nodiscard]] std::uint32_t masked_checksum(std::string_view bytes);

}  // namespace leveret::storage
