#include "storage/table_reader.h"

#include <algorithm>
#include <rocksdb/sst_file_reader.h>
#include <xxhash.h>

#include "storage/coding.h"

namespace leveret::storage {
namespace {

// A table's key is a Leveret Key, followed by the entry's kind (1 byte) and sequence number (7 bytes).
constexpr std::size_t table_key_bytes = Key::encoded_size + 8;
// One key in this many is stored whole. Each of the others shares a prefix with the key before it.
constexpr std::size_t restart_interval = 16;

constexpr std::size_t blob_file_header_bytes = 30;
// Key size (8), value size (8), expiry (8), the checksum of those (4), and the checksum of the key and value (4).
constexpr std::size_t blob_header_bytes = 32;
constexpr std::size_t blob_prefix_bytes = blob_header_bytes + Key::encoded_size;

struct DataBlock {
  std::vector<FileEntry> entries;
  std::size_t size = 0;
};

// Entries are followed by the offsets of those whose keys are whole, the count of them, a byte for the compression,
// and the checksum. The first offset is zero, and no entry starts with two zero bytes.
std::optional<DataBlock> parse_data_block(std::string_view bytes) try {
  DataBlock block;
  std::string key;
  while (!bytes.substr(block.size).starts_with(std::string_view("\0\0", 2))) {
    Decoder entry(bytes.substr(block.size));
    const std::size_t shared = entry.number_below(key.size() + 1);
    const std::size_t unshared = entry.number();
    const std::size_t value_size = entry.number_below(smallest_blob_bytes);
    if (shared + unshared != table_key_bytes || unshared + value_size > entry.remaining()) return std::nullopt;
    const std::size_t offset = bytes.size() - entry.remaining();
    key.resize(shared);
    key += bytes.substr(offset, unshared);
    const auto tag = little_endian<std::uint64_t>(key, Key::encoded_size);
    block.entries.push_back({Key::decode(std::string_view(key).substr(0, Key::encoded_size)), tag >> 8U,
                             static_cast<FileEntry::Kind>(tag & 0xFFU), bytes.substr(offset + unshared, value_size)});
    block.size = offset + unshared + value_size;
  }
  const std::size_t restarts = (block.entries.size() + restart_interval - 1) / restart_interval;
  const std::size_t contents = block.size + 4 * (restarts + 1);
  block.size = contents + 5;
  if (block.entries.empty() || block.size > bytes.size()) return std::nullopt;
  const auto checksum = static_cast<std::uint32_t>(XXH3_64bits(bytes.data(), contents));
  return checksum == little_endian<std::uint32_t>(bytes, contents + 1) ? std::optional(block) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

TableCondition read_table(const std::filesystem::path& path, const std::function<void(const FileEntry&)>& visit) {
  const std::string file = InputFile(path).read_all();
  rocksdb::SstFileReader reader({});
  const bool opens = reader.Open(path).ok();
  TableCondition condition{.is_damaged = !opens || !reader.VerifyChecksum().ok()};
  const auto data = std::string_view(file).substr(0, opens ? reader.GetTableProperties()->data_size : file.size());

  constexpr std::array<char, 2> block_start{0, table_key_bytes};
  Key last_key;
  std::size_t whole_to = 0;
  for (std::size_t offset = 0; offset < data.size();) {
    const std::optional<DataBlock> block = parse_data_block(data.substr(offset));
    // After damage, a small block could be a message's body that only looks like one.
    if (!block || (offset > whole_to && block->size < smallest_blob_bytes && offset + block->size < data.size())) {
      offset = data.find(block_start.data(), offset + 1, block_start.size());
      continue;
    }
    if (offset > whole_to) condition.lost.push_back({last_key, block->entries.front().key});
    std::ranges::for_each(block->entries, visit);
    last_key = block->entries.back().key;
    whole_to = offset += block->size;
  }
  if (!opens || whole_to < data.size()) condition.lost.push_back({last_key, KeyRange::all().end});
  if (!condition.is_damaged && !condition.lost.empty()) {
    throw Error("the table " + path.string() + " has a layout that this Leveret cannot read");
  }
  return condition;
}

BlobReference BlobReference::decode(std::string_view bytes) {
  Decoder in(bytes);
  in.number();  // The kind of reference, of which RocksDB writes only one.
  return {in.number(), in.number(), in.number()};
}

std::optional<std::string> read_blob(InputFile& file, const Key& key, const BlobReference& reference) {
  std::string record = file.read(reference.offset - blob_prefix_bytes, blob_prefix_bytes + reference.size);
  if (record.size() != blob_prefix_bytes + reference.size) return std::nullopt;
  const auto checked = std::string_view(record).substr(blob_header_bytes);
  if (masked_checksum(checked) != little_endian<std::uint32_t>(record, blob_header_bytes - 4) ||
      Key::decode(checked.substr(0, Key::encoded_size)) != key) {
    return std::nullopt;
  }
  record.erase(0, blob_prefix_bytes);
  return record;
}

void list_blobs(InputFile& file, std::uint64_t number, const std::function<void(const Key&, BlobReference)>& visit) {
  for (std::size_t offset = blob_file_header_bytes; offset + blob_prefix_bytes <= file.size();) {
    const std::string prefix = file.read(offset, blob_prefix_bytes);
    if (masked_checksum(std::string_view(prefix).substr(0, 24)) != little_endian<std::uint32_t>(prefix, 24)) return;
    const BlobReference reference{number, offset + blob_prefix_bytes, little_endian<std::uint64_t>(prefix, 8)};
    visit(Key::decode(std::string_view(prefix).substr(blob_header_bytes)), reference);
    offset = reference.offset + reference.size;
  }
}

}  // namespace leveret::storage
