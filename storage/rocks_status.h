#pragma once

#include <rocksdb/status.h>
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

}  // namespace leveret::storage
