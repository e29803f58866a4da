#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "storage/database_files.h"

// RocksDB's log format, which its manifest has too: records, cut into checksummed fragments within blocks of 32 KiB.
namespace leveret::storage {

inline constexpr std::size_t log_block_bytes = 32U << 10U;
inline constexpr std::size_t fragment_header_bytes = 7;  // Checksum (4), length (2), type (1).

[[nodiscard]] constexpr std::size_t end_of_block(std::size_t offset) {
  return (offset / log_block_bytes + 1) * log_block_bytes;
}

struct FragmentHeader {
  enum class Type : std::uint8_t { full = 1, first = 2, middle = 3, last = 4 };

  Type type;
  std::size_t end;  // The file offset at which the fragment ends.

  [[nodiscard]] bool starts_record() const { return type == Type::full || type == Type::first; }
  [[nodiscard]] bool ends_record() const { return type == Type::full || type == Type::last; }
  // Returns the offset of the next fragment. The end of a block is padding if it has no room for a header.
  [[nodiscard]] std::size_t next() const {
    return end_of_block(end) - end < fragment_header_bytes ? end_of_block(end) : end;
  }
};

struct Fragment : FragmentHeader {
  std::string_view payload;
};

// Reads a file's fragments at any offset. It keeps a view of the bytes.
class Fragments {
 public:
  explicit Fragments(std::string_view bytes) : bytes_(bytes), data_end_(bytes.find_last_not_of('\0') + 1) {}

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  // Only zeros follow this offset.
  [[nodiscard]] std::size_t data_end() const { return data_end_; }

  // Returns nullopt unless RocksDB could have written such a header there. The checksum is not checked.
  [[nodiscard]] std::optional<FragmentHeader> header_at(std::size_t offset) const {
    using Type = FragmentHeader::Type;
    if (offset + fragment_header_bytes > bytes_.size()) return std::nullopt;
    const FragmentHeader header{static_cast<Type>(bytes_[offset + 6]),
                                offset + fragment_header_bytes + little_endian<std::uint16_t>(bytes_, offset + 4)};
    if (header.type < Type::full || header.type > Type::last) return std::nullopt;
    const bool fits = header.ends_record() ? header.end <= end_of_block(offset) : header.end == end_of_block(offset);
    return fits ? std::optional(header) : std::nullopt;
  }

  // Whether the fragment at `offset` would pass its checksum if it ended at `end`, which must be after its header.
  [[nodiscard]] bool checksum_matches(std::size_t offset, std::size_t end) const {
    return end <= bytes_.size() &&
           masked_checksum(bytes_.substr(offset + 6, end - offset - 6)) == little_endian<std::uint32_t>(bytes_, offset);
  }

  // Returns nullopt unless a fragment that passes its checksum starts there.
  [[nodiscard]] std::optional<Fragment> at(std::size_t offset) const {
    const std::optional<FragmentHeader> header = header_at(offset);
    if (!header || !checksum_matches(offset, header->end)) return std::nullopt;
    const std::size_t start = offset + fragment_header_bytes;
    return Fragment{*header, bytes_.substr(start, header->end - start)};
  }

 private:
  std::string_view bytes_;
  std::size_t data_end_;
};

}  // namespace leveret::storage
