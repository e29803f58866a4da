#include "storage/log_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "storage/log_reader.h"
#include "storage/run_record.h"

namespace leveret::storage {
namespace {

// Follows the commits' indexes. One may come twice, since a write that failed is tried again and may have been kept.
// Batches with no index, which are range deletes and the commits of format 1, are guarded only by the log's checksums.
class CommitSequence {
 public:
  explicit CommitSequence(std::optional<std::uint64_t> last) : last_(last) {}

  void follow(std::uint64_t index, const std::filesystem::path& log, std::vector<std::string>& faults) {
    if (last_ && index > *last_ + 1) {
      faults.push_back(fmt::format("{} of the commits before number {} in {} cannot be found", index - *last_ - 1,
                                   index, log.string()));
    }
    last_ = std::max(last_.value_or(0), index);
  }

 private:
  std::optional<std::uint64_t> last_;
};

}  // namespace

LogFindings read_logs(const std::filesystem::path& folder, const Manifest& manifest,
                      const std::function<void(const FileEntry&)>& visit) {
  LogFindings findings;
  CommitSequence sequence(manifest.commit_index);
  for (const auto& log : numbered_files(folder, ".log")) {
    if (log.first < manifest.first_log) continue;
    const std::filesystem::path& path = log.second;
    std::vector<std::string> missing;
    const auto take_change = [&](const FileEntry& change) {
      // Nothing is written after a torn write until the log that has it is in the tables.
      for (const auto& [older, offset] : std::exchange(findings.torn, {})) {
        findings.faults.push_back(fmt::format("{} is damaged from byte {} to its end", older.string(), offset));
      }
      if (change.key == CommitRecord::key) sequence.follow(CommitRecord::decode(change.value).index, path, missing);
      visit(change);
    };
    const LogCondition condition = read_log(InputFile(path).read_all(), [&](std::string_view batch) {
      try {
        read_batch(batch, [](const FileEntry&) {});
      } catch (const Error&) {
        return missing.push_back(fmt::format("{} has a record that is not a commit", path.string()));
      }
      read_batch(batch, take_change);
    });
    for (const auto& [offset, size] : condition.damage) {
      findings.faults.push_back(fmt::format("{} is damaged: {} bytes from byte {}", path.string(), size, offset));
    }
    findings.faults.insert(findings.faults.end(), missing.begin(), missing.end());
    if (condition.torn_at) findings.torn[path] = *condition.torn_at;
  }
  return findings;
}

void check_logs(const std::filesystem::path& folder) try {
  const auto is_empty = [](const auto& log) { return std::filesystem::is_empty(log.second); };
  if (!std::filesystem::exists(folder) || std::ranges::all_of(numbered_files(folder, ".log"), is_empty)) {
    return Manifest::check(folder);
  }
  const LogFindings findings = read_logs(folder, Manifest::read(folder), [](const FileEntry&) {});
  if (!findings.faults.empty()) throw Damage(findings.faults.front());
  // RocksDB would take a record that is partly zeros for damage.
  for (const auto& [path, offset] : findings.torn) std::filesystem::resize_file(path, offset);
} catch (const std::filesystem::filesystem_error& error) {
  throw Error(error.what());
}

}  // namespace leveret::storage
