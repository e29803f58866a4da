#include "storage/log_check.h"

#include <algorithm>
#include <fmt/core.h>
#include <utility>

#include "storage/log_reader.h"
#include "storage/run_record.h"

namespace leveret::storage {
namespace {

// Checks the commits' indexes for gaps. An index may repeat, since a failed write is retried and may have been kept.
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

  [[nodiscard]] bool may_come_next(std::uint64_t index) const {
    return last_ && (index == *last_ || index == *last_ + 1);
  }

 private:
  std::optional<std::uint64_t> last_;
};

std::string damage_text(const std::filesystem::path& log, std::size_t offset, std::size_t size) {
  return fmt::format("{} is damaged: {} bytes from byte {}", log.string(), size, offset);
}

// Returns the index of the commit that `bytes` end with, or nullopt if they do not end with a commit's last change.
std::optional<std::uint64_t> index_at_end(std::string_view bytes) {
  const Key::Encoded key = CommitRecord::key.encode();
  const std::size_t found = bytes.rfind(std::string_view(key.data(), key.size()));
  if (found == std::string_view::npos) return std::nullopt;
  try {
    Decoder rest(bytes.substr(found + key.size()));
    const CommitRecord record = CommitRecord::decode(rest.bytes());
    return rest.done() ? std::optional(record.index) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Where headers are lost, only the index at the tail's end can show that it is a single commit.
bool is_torn_write(const LogCondition::Tail& tail, std::string_view log, const CommitSequence& sequence) {
  if (tail.kind != TailKind::lacks_headers) return tail.kind == TailKind::torn;
  const std::optional<std::uint64_t> index = index_at_end(log.substr(tail.offset));
  return index && sequence.may_come_next(*index);
}

}  // namespace

std::string TornTail::warning() const {
  return fmt::format(
      "{} ends in {} bytes from byte {} that hold no whole commit and are dropped as a torn write; if the disk has "
      "lost them instead, confirmed messages may be gone",
      log.string(), size, offset);
}

LogFindings read_logs(const std::filesystem::path& folder, const Manifest& manifest,
                      const std::function<void(const FileEntry&)>& visit) {
  LogFindings findings;
  CommitSequence sequence(manifest.commit_index);
  for (const auto& log : numbered_files(folder, ".log")) {
    if (log.first < manifest.first_log) continue;
    const std::filesystem::path& path = log.second;
    std::vector<std::string> missing;
    const auto take_change = [&](const FileEntry& change) {
      // Nothing is written after a torn write until its log is in the tables, so an earlier torn tail must be damage.
      for (const TornTail& older : std::exchange(findings.torn, {})) {
        findings.faults.push_back(damage_text(older.log, older.offset, older.size));
      }
      if (change.key == CommitRecord::key) sequence.follow(CommitRecord::decode(change.value).index, path, missing);
      visit(change);
    };
    const std::string bytes = InputFile(path).read_all();
    const LogCondition condition = read_log(bytes, LogKind::write_ahead, [&](std::string_view batch) {
      try {
        read_batch(batch, [](const FileEntry&) {});
      } catch (const Error&) {
        return missing.push_back(fmt::format("{} has a record that is not a commit", path.string()));
      }
      read_batch(batch, take_change);
    });
    for (const auto& [offset, size] : condition.damage) findings.faults.push_back(damage_text(path, offset, size));
    findings.faults.insert(findings.faults.end(), missing.begin(), missing.end());
    if (!condition.tail) continue;
    const std::size_t offset = condition.tail->offset;
    if (is_torn_write(*condition.tail, bytes, sequence)) {
      findings.torn.push_back({path, offset, bytes.size() - offset});
    } else {
      findings.faults.push_back(damage_text(path, offset, bytes.size() - offset));
    }
  }
  return findings;
}

void check_logs(const std::filesystem::path& folder, const WarningHandler& warn) try {
  const auto is_empty = [](const auto& log) { return std::filesystem::is_empty(log.second); };
  if (!std::filesystem::exists(folder) || std::ranges::all_of(numbered_files(folder, ".log"), is_empty)) {
    return Manifest::check(folder);
  }
  const LogFindings findings = read_logs(folder, Manifest::read(folder), [](const FileEntry&) {});
  if (!findings.faults.empty()) throw Damage(findings.faults.front());
  // Torn tails are cut off here, because RocksDB would treat a record that is partly zeros as damage.
  for (const TornTail& tail : findings.torn) {
    if (warn) warn(tail.warning());
    std::filesystem::resize_file(tail.log, tail.offset);
  }
} catch (const std::filesystem::filesystem_error& error) {
  throw Error(error.what());
}

}  // namespace leveret::storage
