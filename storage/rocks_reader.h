#pragma once

#include <memory>
#include <mutex>
#include <rocksdb/db.h>
#include <set>
#include <shared_mutex>

#include "storage/database.h"

namespace leveret::storage {

[[nodiscard]] inline rocksdb::Slice slice(const Key::Encoded& key) { return {key.data(), key.size()}; }

// Both throw Error, naming `folder`. A null `snapshot` means the latest commit.
[[nodiscard]] std::optional<Value> read_record(rocksdb::DB& database, const std::string& folder, const Key& key,
                                               const rocksdb::Snapshot* snapshot = nullptr);
void scan_records(rocksdb::DB& database, const std::string& folder, const KeyRange& range,
                  const Snapshot::Visitor& visit, const rocksdb::Snapshot* snapshot = nullptr);

// The snapshots of one open RocksDB database. Other threads may still hold some when it has to close.
class RocksSnapshots : public std::enable_shared_from_this<RocksSnapshots> {
 public:
  RocksSnapshots(rocksdb::DB& database, std::string folder) : database_(&database), folder_(std::move(folder)) {}

  [[nodiscard]] std::unique_ptr<Snapshot> take();
  // Waits for the reads that have begun, and makes later ones fail. Call it before the database closes.
  void close();

 private:
  class Taken;

  std::shared_mutex closing_;
  rocksdb::DB* database_;  // Null once closed.
  std::string folder_;
  std::mutex listing_;
  std::multiset<const rocksdb::Snapshot*> taken_;
};

}  // namespace leveret::storage
