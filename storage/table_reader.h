#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "storage/database_files.h"

// RocksDB's tables and blob files, as make_options() has them written: uncompressed, and tables with XXH3 checksums.
namespace leveret::storage {

struct TableCondition {
  bool is_damaged = false;
  std::vector<KeyRange> lost;  // Where entries may be missing.
};

// Visits the entries of every data block that is whole. It needs neither the table's index nor its footer.
[[nodiscard]] TableCondition read_table(const std::filesystem::path& path,
                                        const std::function<void(const FileEntry&)>& visit);

// Where a value is in a blob file.
struct BlobReference {
  std::uint64_t file = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  // Decodes the value of a table entry that refers to a blob.
  [[nodiscard]] static BlobReference decode(std::string_view bytes);
};

// Returns nullopt if the value is damaged, or is not the key's.
[[nodiscard]] std::optional<std::string> read_blob(InputFile& file, const Key& key, const BlobReference& reference);

// Visits the keys in a blob file, as far as the first damaged header.
void list_blobs(InputFile& file, std::uint64_t number, const std::function<void(const Key&, BlobReference)>& visit);

}  // namespace leveret::storage
