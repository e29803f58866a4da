#include "storage/rocks_database.h"

#include <fmt/core.h>
#include <mutex>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>
#include <rocksdb/write_batch.h>
#include <shared_mutex>
#include <tuple>

#include "storage/damage_watch.h"
#include "storage/error.h"
#include "storage/log_check.h"
#include "storage/read_tracker.h"
#include "storage/reclaimer.h"
#include "storage/rocks_reader.h"
#include "storage/rocks_status.h"
#include "storage/silent_logger.h"

namespace leveret::storage {
namespace {

constexpr std::size_t mebibyte = 1U << 20U;

rocksdb::Options make_options(const DatabaseOptions& ours, const std::string& folder, rocksdb::Env& environment) {
  rocksdb::Options options;
  options.listeners.push_back(std::make_shared<DamageWatch>(folder, ours.on_damage));
  options.env = &environment;
  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  // The default mode opens a log that is damaged in the middle, and silently drops what follows the damage.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.db_host_id.clear();
  options.allow_fallocate = false;
  // Otherwise a read may be the one to delete obsolete files, on the broker thread.
  options.avoid_unnecessary_blocking_io = true;
  // A flush that leaves all its bytes to one sync delays the log's syncs.
  options.bytes_per_sync = mebibyte;
  options.max_open_files = ours.open_files;
  options.table_cache_numshardbits = 0;
  options.max_file_opening_threads = 1;
  options.max_manifest_file_size = 4 * mebibyte;
  options.write_buffer_size = ours.memtable_bytes;
  options.max_write_buffer_number = 2;
  options.compression = rocksdb::kNoCompression;

  // Blocks of messages go to blob files, which are written once and deleted whole. Compaction then moves only keys, so
  // it costs the same whatever the backlog, and there is no need to slow writes for it.
  options.enable_blob_files = true;
  options.min_blob_size = smallest_blob_bytes;
  options.blob_file_size = ours.memtable_bytes;
  options.level0_slowdown_writes_trigger = options.level0_stop_writes_trigger = 1000;

  // A repair reads tables by itself, so table_reader.cpp has to follow any change to their layout.
  rocksdb::BlockBasedTableOptions table;
  table.checksum = rocksdb::kXXH3;
  table.block_cache = rocksdb::NewLRUCache(ours.memtable_bytes / 4, 0);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// A memtable inserts sorted keys several times faster. Changes to one key keep their order, and the last stays last.
std::vector<const Commit::Change*> in_writing_order(const Commit& commit) {
  constexpr std::size_t fewest_worth_sorting = 1024;
  std::vector<const Commit::Change*> order;
  order.reserve(commit.changes.size());
  for (const Commit::Change& change : commit.changes) order.push_back(&change);
  if (order.size() < fewest_worth_sorting) return order;
  std::sort(order.begin(), order.end() - 1, [](const Commit::Change* left, const Commit::Change* right) {
    return std::tie(left->key, left) < std::tie(right->key, right);
  });
  return order;
}

Snapshot::Visitor never_stopping(const Database::Visitor& visit) {
  return [&visit](const Key& key, std::string_view value) {
    visit(key, value);
    return true;
  };
}

class RocksDatabase final : public Database {
 public:
  RocksDatabase(std::filesystem::path path, const DatabaseOptions& options, bool create)
      : path_(std::move(path)),
        environment_(rocksdb::NewCompositeEnv(
            std::make_shared<ReadTracker>(options.file_system ? options.file_system : rocksdb::FileSystem::Default()))),
        options_(make_options(options, path_.string(), *environment_)),
        on_torn_write_(options.on_torn_write),
        database_(open(create)),
        snapshots_(std::make_shared<RocksSnapshots>(*database_, path_.string())) {}

  // Damage at the end of a log looks like a torn write, so a clean stop flushes the log into the tables.
  ~RocksDatabase() override {
    snapshots_->close();
    if (!database_) return;
    database_->DisableManualCompaction();
    if (!failed_) database_->Flush({}).PermitUncheckedError();
  }

  void write(const Commit& commit) override {
    constexpr std::size_t change_overhead = Key::encoded_size + 16;
    std::size_t size = 0;
    for (const auto& [key, value] : commit.changes) size += change_overhead + (value ? value->bytes.size() : 0);
    rocksdb::WriteBatch batch(size);
    for (const Commit::Change* change : in_writing_order(commit)) {
      const auto& [key, value] = *change;
      check(value ? batch.Put(slice(key.encode()), value->bytes) : batch.Delete(slice(key.encode())), "write to");
    }
    rocksdb::WriteOptions options;
    options.sync = true;
    if (std::exchange(failed_, true)) reopen();
    check(database_->Write(options, &batch), "write to");
    failed_ = false;
    reclaimer_.note_commit(batch.HasDelete());
  }

  std::optional<Value> read(const Key& key) override {
    const std::shared_lock lock(reopening_);
    return read_record(opened_to("read"), path_.native(), key);
  }

  void scan(const KeyRange& range, const Visitor& visit) override {
    const std::shared_lock lock(reopening_);
    scan_records(opened_to("read"), path_.native(), range, never_stopping(visit));
  }

  // The deletion is synced because check_logs() relies on a log having at most one unsynced record.
  void discard(const KeyRange& range) override {
    rocksdb::WriteOptions options;
    options.sync = true;
    check(database_->DeleteRange(options, database_->DefaultColumnFamily(), slice(range.begin.encode()),
                                 slice(range.end.encode())),
          "write to");
  }

  void copy_to(const std::filesystem::path& folder) override {
    const std::shared_lock lock(reopening_);

    rocksdb::Checkpoint* checkpoint = nullptr;
    check(rocksdb::Checkpoint::Create(&opened_to("copy"), &checkpoint), "copy");
    check(std::unique_ptr<rocksdb::Checkpoint>(checkpoint)->CreateCheckpoint(folder.string()), "copy");
  }

  std::unique_ptr<Snapshot> snapshot() override {
    const std::shared_lock lock(reopening_);
    return snapshots_->take();
  }

 private:
  [[nodiscard]] rocksdb::DB& opened_to(const char* action) const {
    if (!database_) throw Error(fmt::format("cannot {} database {}: it could not be reopened", action, path_.string()));
    return *database_;
  }

  [[nodiscard]] std::unique_ptr<rocksdb::DB> open(bool create) const {
    if (!create) check_logs(path_, on_torn_write_);
    rocksdb::Options options = options_;
    options.create_if_missing = create;
    rocksdb::DB* opened = nullptr;
    check(rocksdb::DB::Open(options, path_.string(), &opened), "open");
    return std::unique_ptr<rocksdb::DB>(opened);
  }

  // After a failed sync RocksDB refuses to resume. Opening writes the log's contents out afresh, so nothing then rests
  // on bytes whose sync failed. If even that fails, a read-only database lets consumers go on draining.
  void reopen() {
    if (database_) database_->DisableManualCompaction();
    const std::unique_lock lock(reopening_);
    snapshots_->close();
    database_.reset();
    try {
      database_ = open(false);
      snapshots_ = std::make_shared<RocksSnapshots>(*database_, path_.string());
    } catch (const Error&) {
      rocksdb::DB* opened = nullptr;
      if (rocksdb::DB::OpenForReadOnly(options_, path_.string(), &opened).ok()) database_.reset(opened);
      throw;
    }
  }

  // A failure here is left for the next write to meet and report.
  void reclaim() {
    const std::shared_lock lock(reopening_);
    if (!database_) return;
    using Properties = rocksdb::DB::Properties;
    const auto bytes = [this](const std::string& property) {
      std::uint64_t value = 0;
      database_->GetIntProperty(property, &value);
      return value;
    };
    const std::uint64_t in_use = bytes(Properties::kCurSizeAllMemTables) + bytes(Properties::kTotalSstFilesSize) +
                                 bytes(Properties::kTotalBlobFileSize);
    if (in_use < mebibyte) return;
    rocksdb::CompactRangeOptions options;
    options.exclusive_manual_compaction = false;
    options.allow_write_stall = true;
    while (database_->CompactRange(options, nullptr, nullptr).ok()) {
      options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
      options.blob_garbage_collection_policy = rocksdb::BlobGarbageCollectionPolicy::kForce;
      options.blob_garbage_collection_age_cutoff = share_of_blob_files_to_rewrite();
      if (options.blob_garbage_collection_age_cutoff == 0) return;
    }
  }

  // One live block keeps a whole blob file, so the survivors are rewritten while they are the smaller part. The old
  // files go only when the new ones are complete, so each step takes just the oldest, as many as the disk has room for.
  [[nodiscard]] double share_of_blob_files_to_rewrite() const {
    rocksdb::ColumnFamilyMetaData family;
    database_->GetColumnFamilyMetaData(&family);
    std::error_code unknown;
    const std::uint64_t room = std::filesystem::space(path_, unknown).available / 3;
    std::uint64_t live = 0;
    std::uint64_t garbage = 0;
    double fitting = 0;
    for (const rocksdb::BlobMetaData& file : family.blob_files) {
      live += file.total_blob_bytes - file.garbage_blob_bytes;
      garbage += file.garbage_blob_bytes;
      if (live <= room) ++fitting;
    }
    if (garbage < mebibyte || garbage < live || fitting == 0) return 0;
    // RocksDB rounds the number of files down.
    return std::min(1.0, (fitting + 0.5) / static_cast<double>(family.blob_files.size()));
  }

  void check(const rocksdb::Status& status, const char* action) const {
    if (!status.ok()) check_status(status, action, path_.string());
  }

  std::filesystem::path path_;
  std::unique_ptr<rocksdb::Env> environment_;
  rocksdb::Options options_;
  WarningHandler on_torn_write_;
  // Only the writing thread replaces the database, so it needs no lock to use it.
  std::shared_mutex reopening_;
  std::unique_ptr<rocksdb::DB> database_;
  std::shared_ptr<RocksSnapshots> snapshots_;
  bool failed_ = false;
  Reclaimer reclaimer_{[this] { reclaim(); }};
};

}  // namespace

std::unique_ptr<Database> open_rocks_database(DataDirectory& directory, const DatabaseOptions& options) {
  directory.require_database();
  auto database = std::make_unique<RocksDatabase>(directory.database_path(), options, directory.is_being_created());
  directory.write_format();
  return database;
}

void peek_at_database(const std::filesystem::path& directory, std::span<const KeyRange> ranges,
                      const Database::Visitor& visit) {
  const std::string folder = directory / "db";
  rocksdb::Options options = make_options({}, folder, *rocksdb::Env::Default());
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  rocksdb::DB* opened = nullptr;
  check_status(rocksdb::DB::OpenForReadOnly(options, folder, &opened), "open", folder);
  const std::unique_ptr<rocksdb::DB> database(opened);
  for (const KeyRange& range : ranges) scan_records(*database, folder, range, never_stopping(visit));
}

}  // namespace leveret::storage
