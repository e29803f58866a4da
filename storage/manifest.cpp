#include "storage/manifest.h"

#include <fmt/core.h>
#include <rocksdb/db.h>
#include <rocksdb/wal_filter.h>

#include "storage/log_reader.h"
#include "storage/rocks_status.h"
#include "storage/run_record.h"
#include "storage/silent_logger.h"
#include "storage/table_reader.h"

namespace leveret::storage {
namespace {

// Has RocksDB open only the tables, and say which logs it would have read.
class LogSkipper final : public rocksdb::WalFilter {
 public:
  std::uint64_t first_log = 0;

  [[nodiscard]] const char* Name() const override { return "LogSkipper"; }
  void ColumnFamilyLogNumberMap(const std::map<std::uint32_t, std::uint64_t>& first_logs,
                                const std::map<std::string, std::uint32_t>&) override {
    first_log = first_logs.at(0);
  }
  WalProcessingOption LogRecord(const rocksdb::WriteBatch&, rocksdb::WriteBatch*, bool*) const override {
    return WalProcessingOption::kStopReplay;
  }
};

struct ManifestFile {
  std::filesystem::path path;
  bool is_torn = false;
};

// RocksDB skips a zeroed record here as it does in a log, and would then delete the files that the record added.
ManifestFile check_manifest_file(const std::filesystem::path& folder) {
  const std::filesystem::path current = folder / "CURRENT";
  if (!std::filesystem::exists(current)) throw Damage(fmt::format("{} is missing", current.string()));
  const std::string name = InputFile(current).read_all();
  const std::filesystem::path path = folder / name.substr(0, name.find('\n'));
  if (!name.starts_with("MANIFEST-")) throw Damage(fmt::format("{} names no manifest", current.string()));
  if (!std::filesystem::exists(path)) throw Damage(fmt::format("{} is missing", path.string()));
  const auto [damage, tail] = read_log(InputFile(path).read_all(), LogKind::manifest, [](std::string_view) {});
  const auto damaged_at = [&](std::size_t offset) {
    return Damage(fmt::format("{} is damaged at byte {}", path.string(), offset));
  };
  if (!damage.empty()) throw damaged_at(damage.front().offset);
  if (tail && tail->kind != TailKind::torn) throw damaged_at(tail->offset);
  return {path, tail.has_value()};
}

// A database without its logs, read-only.
struct OpenTables {
  std::unique_ptr<rocksdb::Env> environment =
      rocksdb::NewCompositeEnv(std::make_shared<ReadTracker>(rocksdb::FileSystem::Default()));
  LogSkipper logs;
  std::unique_ptr<rocksdb::DB> database;

  OpenTables(const std::filesystem::path& folder, bool checks_files) {
    rocksdb::Options options;
    options.env = environment.get();
    options.info_log = std::make_shared<SilentLogger>();
    options.wal_filter = &logs;
    options.wal_recovery_mode = rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords;
    options.paranoid_checks = checks_files;
    options.max_open_files = 20;
    options.max_file_opening_threads = 1;
    options.skip_stats_update_on_db_open = true;
    rocksdb::DB* opened = nullptr;
    check_status(rocksdb::DB::OpenForReadOnly(options, folder, &opened), "open", folder);
    database.reset(opened);
  }
};

// The result includes tables that are damaged or missing.
Manifest read_contents(const std::filesystem::path& folder) {
  const auto [environment, logs, database] = OpenTables(folder, false);
  Manifest manifest{.first_log = logs.first_log};
  std::vector<rocksdb::LiveFileMetaData> tables;
  database->GetLiveFilesMetaData(&tables);
  for (const rocksdb::LiveFileMetaData& table : tables) manifest.tables.insert(table.file_number);
  const Key::Encoded key = CommitRecord::key.encode();
  std::string record;
  const rocksdb::Status status = database->Get({}, {key.data(), key.size()}, &record);
  if (status.ok()) manifest.commit_index = CommitRecord::decode(record).index;
  if (status.IsNotFound()) manifest.commit_index = 0;
  return manifest;
}

// A log is deleted only once the record that lists its table is synced. So if the last record is a torn write, the
// commits in a table that is not listed are still in the logs.
void check_torn_record(const ManifestFile& file, const Manifest& manifest) {
  if (!manifest.commit_index) return;
  std::uint64_t highest = 0;
  const auto note_index = [&](const FileEntry& entry) {
    if (entry.key == CommitRecord::key) highest = std::max(highest, CommitRecord::decode(entry.value).index);
  };
  for (const auto& [number, path] : numbered_files(file.path.parent_path(), ".log")) {
    std::ignore = read_log(InputFile(path).read_all(), LogKind::write_ahead,
                           [&](std::string_view batch) { read_batch(batch, note_index); });
  }
  const std::uint64_t reachable = highest = std::max(highest, *manifest.commit_index);
  for (const auto& [number, path] : numbered_files(file.path.parent_path(), ".sst")) {
    if (!manifest.tables.contains(number)) std::ignore = read_table(path, note_index);
    if (highest > reachable) {
      throw Damage(fmt::format("{} has lost its record of {}", file.path.string(), path.filename().string()));
    }
  }
}

}  // namespace

Manifest Manifest::read(const std::filesystem::path& folder) {
  const ManifestFile file = check_manifest_file(folder);
  Manifest manifest = read_contents(folder);
  if (file.is_torn) check_torn_record(file, manifest);
  return manifest;
}

void Manifest::check(const std::filesystem::path& folder) {
  const ManifestFile file = check_manifest_file(folder);
  if (file.is_torn) check_torn_record(file, read_contents(folder));
}

void Manifest::check_listed_files(const std::filesystem::path& folder) {
  const OpenTables tables(folder, true);
  const std::unique_ptr<rocksdb::Iterator> records(tables.database->NewIterator({}));
  records->SeekToFirst();
  while (records->Valid()) records->Next();
  check_status(records->status(), "read", folder);
}

}  // namespace leveret::storage
