#include "storage/salvage.h"

#include <algorithm>
#include <fmt/core.h>
#include <variant>

#include "storage/journal_format.h"
#include "storage/log_check.h"
#include "storage/run_record.h"
#include "storage/table_reader.h"

namespace leveret::storage {
namespace {

// Works out a run record and a commit record from what is left, since the stored ones may be old or lost.
class Counters {
 public:
  void note_ids(const Key& key) { run_ = std::max(run_, std::max(key.owner, key.item) >> id_counter_bits); }

  void note_record(const Key& key, std::string_view value) {
    if (key == RunRecord::key) {
      const RunRecord record = RunRecord::decode(value);
      run_ = std::max(run_, record.run);
      revision_limit_ = record.revision_limit;
    } else if (key == CommitRecord::key) {
      next_revision_ = std::max(next_revision_, CommitRecord::decode(value).next_revision);
    } else if (key.space == Space::journal_block || key.space == Space::deletion_block) {
      for (JournalReader block(value); !block.done();) {
        next_revision_ = std::max(next_revision_, block.read().revision + 1);
      }
    }
  }

  // Commit indexes restart at zero, because later commits do not continue the damaged database's history.
  void write(Commit& commit) const {
    const RunRecord run{.run = run_,
                        .stopped_cleanly = false,
                        .revision_limit = std::max(revision_limit_, next_revision_ + revisions_per_lease)};
    commit.changes.push_back({RunRecord::key, Value::of(run.encode())});
    // Any change may be among those that were lost, so no earlier revision is in the history.
    commit.changes.push_back({RevisionRanges::key, std::nullopt});
    commit.changes.push_back({CommitRecord::key, Value::of(CommitRecord{0, next_revision_}.encode())});
  }

 private:
  std::uint64_t run_ = 0;
  std::uint64_t next_revision_ = 1;
  std::uint64_t revision_limit_ = 0;
};

class Salvage {
 public:
  explicit Salvage(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::vector<std::string> copy_to(Database& target, const WarningHandler& warn) {
    const Manifest manifest = read_manifest();
    read_tables(manifest);
    const LogFindings logs = read_logs(folder_, manifest, [this](const FileEntry& entry) { add(entry); });
    faults_.insert(faults_.end(), logs.faults.begin(), logs.faults.end());
    for (const TornTail& tail : logs.torn) warn(tail.warning());
    if (!lost_.empty()) find_unlisted_blobs();
    write(target);
    for (const auto& [number, count] : unreadable_blobs_) {
      faults_.push_back(fmt::format("{} is {}: {} of its records cannot be read", path_of(number, ".blob").string(),
                                    blob_files_.contains(number) ? "damaged" : "missing", count));
    }
    if (faults_.empty()) ask_rocksdb();
    return faults_;
  }

 private:
  struct Version {
    std::uint64_t sequence = 0;
    std::variant<std::monostate, std::string, BlobReference> value;  // std::monostate means a deletion.
  };

  [[nodiscard]] std::filesystem::path path_of(std::uint64_t number, std::string_view extension) const {
    return folder_ / fmt::format("{:06}{}", number, extension);
  }

  // Without a manifest every file counts, and sequence numbers say which of them is the newer.
  Manifest read_manifest() {
    try {
      return Manifest::read(folder_);
    } catch (const Damage& damage) {
      faults_.push_back(damage.cause());
    }
    Manifest manifest;
    for (const auto& [number, path] : numbered_files(folder_, ".sst")) manifest.tables.insert(number);
    return manifest;
  }

  // RocksDB also depends on parts that contain no record, such as a blob file's header.
  void ask_rocksdb() {
    try {
      Manifest::check_listed_files(folder_);
    } catch (const Damage& error) {
      faults_.push_back(error.cause());
    }
  }

  void read_tables(const Manifest& manifest) {
    for (const std::uint64_t number : manifest.tables) {
      const std::filesystem::path path = path_of(number, ".sst");
      if (!std::filesystem::exists(path)) {
        faults_.push_back(fmt::format("{} is missing", path.string()));
        lost_.push_back(KeyRange::all());
        continue;
      }
      std::size_t count = 0;
      const TableCondition condition = read_table(path, [&](const FileEntry& entry) {
        add(entry);
        ++count;
      });
      if (!condition.is_damaged) continue;
      faults_.push_back(fmt::format("{} is damaged: {} of its records could be read", path.string(), count));
      lost_.insert(lost_.end(), condition.lost.begin(), condition.lost.end());
    }
  }

  // Range deletions can be ignored: only spilled records are deleted by range, and salvage drops those anyway.
  void add(const FileEntry& entry) {
    if (is_spilled(entry.key.space)) return;
    Version& version = newest_[entry.key];
    if (entry.sequence < version.sequence) return;
    version = {entry.sequence, {}};
    if (entry.kind == FileEntry::Kind::value) version.value = std::string(entry.value);
    if (entry.kind == FileEntry::Kind::blob_reference) version.value = BlobReference::decode(entry.value);
  }

  // Blob files have the keys too, so messages outlive the part of a table that pointed to them. They also have records
  // that were deleted, which is why users and topology are not taken from them.
  void find_unlisted_blobs() {
    std::map<Key, Version> found;
    for (const auto& [number, path] : blob_files_) {
      InputFile file(path);
      list_blobs(file, number, [&](const Key& key, BlobReference reference) {
        const bool holds_messages = key.space == Space::page_chunk || key.space == Space::log_chunk ||
                                    key.space == Space::journal_block || key.space == Space::blob_piece;
        const auto covers = [&](const KeyRange& range) { return range.begin <= key && key < range.end; };
        if (holds_messages && std::ranges::any_of(lost_, covers)) found[key] = {0, reference};
      });
    }
    newest_.merge(found);
  }

  std::optional<std::string> take_value(const Key& key, Version& version) {
    if (auto* bytes = std::get_if<std::string>(&version.value)) return std::move(*bytes);
    const auto* reference = std::get_if<BlobReference>(&version.value);
    if (reference == nullptr) return std::nullopt;
    std::optional<std::string> bytes;
    if (const auto path = blob_files_.find(reference->file); path != blob_files_.end()) {
      InputFile file(path->second);
      bytes = read_blob(file, key, *reference);
    }
    if (!bytes) ++unreadable_blobs_[reference->file];
    return bytes;
  }

  void write(Database& target) {
    constexpr std::size_t commit_bytes = 8U << 20U;
    Counters counters;
    Commit commit;
    std::size_t bytes = 0;
    for (auto& [key, version] : newest_) {
      std::optional<std::string> value = take_value(key, version);
      counters.note_ids(key);
      if (value) counters.note_record(key, *value);
      if (!value || key == CommitRecord::key) continue;
      bytes += Key::encoded_size + value->size();
      commit.changes.push_back({key, Value::of(std::move(*value))});
      if (bytes < commit_bytes) continue;
      target.write(std::exchange(commit, {}));
      bytes = 0;
    }
    counters.write(commit);
    target.write(commit);
  }

  std::filesystem::path folder_;
  std::map<std::uint64_t, std::filesystem::path> blob_files_ = numbered_files(folder_, ".blob");
  std::map<Key, Version> newest_;
  std::vector<KeyRange> lost_;
  std::map<std::uint64_t, std::size_t> unreadable_blobs_;  // By file.
  std::vector<std::string> faults_;
};

}  // namespace

std::vector<std::string> salvage(const std::filesystem::path& folder, Database& target, const WarningHandler& warn) {
  return Salvage(folder).copy_to(target, warn);
}

}  // namespace leveret::storage
