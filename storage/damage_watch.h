#pragma once

#include <functional>
#include <mutex>
#include <rocksdb/listener.h>
#include <set>
#include <string>

#include "storage/error.h"
#include "storage/read_tracker.h"

namespace leveret::storage {

// Returns RocksDB's text for a failure, adding the file for damage that names none. Call it on the thread that failed.
[[nodiscard]] inline std::string describe_failure(const rocksdb::Status& status, const std::string& folder) {
  const std::string cause = status.ToString();
  const bool lacks_file = status.IsCorruption() && cause.find(folder) == std::string::npos;
  return lacks_file && !ReadTracker::last_read().empty() ? cause + " in " + ReadTracker::last_read() : cause;
}

// Throws Error, or Damage, unless the status is a success.
inline void check_status(const rocksdb::Status& status, const std::string& action, const std::string& folder) {
  if (status.ok()) return;
  const std::string cause = "cannot " + action + " database " + folder + ": " + describe_failure(status, folder);
  if (status.IsCorruption() || status.IsPathNotFound()) throw Damage(cause);
  throw Error(cause);
}

// Reports, once each, the damage that compactions meet. Such a compaction has changed nothing, so writes may go on,
// which lets the operator purge what is damaged.
class DamageWatch final : public rocksdb::EventListener {
 public:
  DamageWatch(std::string folder, std::function<void(const std::string&)> report)
      : folder_(std::move(folder)), report_(std::move(report)) {}

  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override {
    if (reason != rocksdb::BackgroundErrorReason::kCompaction || !error->IsCorruption()) return;
    const std::scoped_lock lock(mutex_);
    const auto [cause, is_new] = reported_.insert(describe_failure(*error, folder_));
    if (is_new && report_) report_(*cause);
    *error = rocksdb::Status::OK();
  }

 private:
  std::string folder_;
  std::function<void(const std::string&)> report_;
  std::mutex mutex_;
  std::set<std::string> reported_;
};

}  // namespace leveret::storage
