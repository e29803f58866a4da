#include "storage/checksum.h"

#include <cassert>
#include <cstddef>
#include <isa-l/crc.h>
#include <utility>

namespace leveret::storage {

std::uint32_t extend_crc32c(std::uint32_t checksum, std::string_view bytes) {
  assert(std::in_range<int>(bytes.size()));
  auto* first = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return ~crc32_iscsi(first, static_cast<int>(bytes.size()), ~checksum);
}

}  // namespace leveret::storage

// Debian builds RocksDB for processors that have no CRC32 instruction, and its checksum in software takes most of the
// time of reading or logging a block. The dynamic linker prefers a program's definition to a library's, so this one
// has ISA-L compute the same numbers. A RocksDB that does not call it keeps its own.
namespace rocksdb::crc32c {

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage)
std::uint32_t Extend(std::uint32_t checksum, const char* bytes, std::size_t size) {
  return leveret::storage::extend_crc32c(checksum, {bytes, size});
}

}  // namespace rocksdb::crc32c
