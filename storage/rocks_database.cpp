#include "storage/rocks_database.h"

#include <fmt/core.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include "storage/error.h"

namespace leveret::storage {
namespace {

constexpr std::size_t mebibyte = 1U << 20U;

rocksdb::Slice slice(const Key::Encoded& key) { return {key.data(), key.size()}; }

// RocksDB's own log would be a second, growing file that operators do not read; its failures reach us as statuses.
class SilentLogger final : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char*, va_list) override {}
};

rocksdb::Options make_options() {
  rocksdb::Options options;
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  // The default mode opens a log that is damaged in the middle, and silently drops what follows the damage.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.allow_fallocate = false;
  options.write_buffer_size = 16 * mebibyte;
  options.max_write_buffer_number = 2;
  options.compression = rocksdb::kNoCompression;
  options.max_file_opening_threads = 1;

  rocksdb::BlockBasedTableOptions table;
  // Debian's build computes CRC32 in software.
  table.checksum = rocksdb::kXXH3;
  table.block_cache = rocksdb::NewLRUCache(4 * mebibyte, 0);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

class RocksDatabase final : public Database {
 public:
  RocksDatabase(std::filesystem::path path, bool create) : path_(std::move(path)) {
    rocksdb::Options options = make_options();
    options.create_if_missing = create;
    rocksdb::DB* opened = nullptr;
    check(rocksdb::DB::Open(options, path_.string(), &opened), "open");
    database_.reset(opened);
  }

  void write(const Commit& commit) override {
    constexpr std::size_t change_overhead = Key::encoded_size + 16;
    std::size_t size = 0;
    for (const auto& [key, value] : commit.changes) size += change_overhead + (value ? value->bytes.size() : 0);
    rocksdb::WriteBatch batch(size);
    for (const auto& [key, value] : commit.changes) {
      check(value ? batch.Put(slice(key.encode()), value->bytes) : batch.Delete(slice(key.encode())), "write to");
    }
    rocksdb::WriteOptions options;
    options.sync = true;
    check(database_->Write(options, &batch), "write to");
  }

  std::optional<Value> read(const Key& key) override {
    std::string bytes;
    const rocksdb::Status status = database_->Get({}, slice(key.encode()), &bytes);
    if (status.IsNotFound()) return std::nullopt;
    check(status, "read");
    return Value::of(std::move(bytes));
  }

  void scan(const KeyRange& range, const Visitor& visit) override {
    const Key::Encoded end = range.end.encode();
    const rocksdb::Slice upper_bound = slice(end);
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &upper_bound;
    options.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> entries(database_->NewIterator(options));
    for (entries->Seek(slice(range.begin.encode())); entries->Valid(); entries->Next()) {
      visit(Key::decode(entries->key().ToStringView()), entries->value().ToStringView());
    }
    check(entries->status(), "read");
  }

  void discard(const KeyRange& range) override {
    check(database_->DeleteRange({}, database_->DefaultColumnFamily(), slice(range.begin.encode()),
                                 slice(range.end.encode())),
          "write to");
  }

 private:
  void check(const rocksdb::Status& status, const char* action) const {
    if (!status.ok()) throw Error(fmt::format("cannot {} database {}: {}", action, path_.string(), status.ToString()));
  }

  std::filesystem::path path_;
  std::unique_ptr<rocksdb::DB> database_;
};

}  // namespace

std::unique_ptr<Database> open_rocks_database(DataDirectory& directory) {
  auto database = std::make_unique<RocksDatabase>(directory.database_path(), directory.is_being_created());
  directory.finish_creating();
  return database;
}

}  // namespace leveret::storage
