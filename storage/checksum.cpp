// Debian builds RocksDB for processors that have no CRC32 instruction, and its checksum in software takes most of the
// time of reading or logging a block. The dynamic linker prefers a program's definition to a library's, so this one
// has ISA-L compute the same numbers. A RocksDB that does not call it keeps its own.
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <isa-l/crc.h>
#include <utility>

namespace rocksdb::crc32c {

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage)
std::uint32_t Extend(std::uint32_t checksum, const char* bytes, std::size_t size) {
  assert(std::in_range<int>(size));
  return ~crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes)), static_cast<int>(size), ~checksum);
}

}  // namespace rocksdb::crc32c
