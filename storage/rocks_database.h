#pragma once

#include <memory>
#include <span>

#include "storage/data_directory.h"
#include "storage/database.h"

namespace rocksdb {
class FileSystem;
}

namespace leveret::storage {

struct DatabaseOptions {
  std::size_t memtable_bytes = 16U << 20U;  // There are at most two memtables.
  int open_files = 256;
  // Called on a background thread with the cause and the file, for damage that no reader has met.
  std::function<void(const std::string&)> on_damage;
  // Called with a line for the operator before the end of a log is dropped, on the thread that opens or writes.
  std::function<void(const std::string&)> on_torn_write;
  std::shared_ptr<rocksdb::FileSystem> file_system;  // Tests set this. Null means the real file system.
};

// Opens the directory's RocksDB database, or creates it in a new directory. Throws Error, naming the file, if it is
// damaged. After a write has failed, the next one first reopens the database; reads go on working meanwhile.
[[nodiscard]] std::unique_ptr<Database> open_rocks_database(DataDirectory& directory,
                                                            const DatabaseOptions& options = {});

// Visits records of a data directory's database without a lock, and changes nothing. Throws Error, as it may also do if
// a running broker replaces a file meanwhile.
void peek_at_database(const std::filesystem::path& directory, std::span<const KeyRange> ranges,
                      const Database::Visitor& visit);

}  // namespace leveret::storage
