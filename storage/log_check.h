#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "storage/database_files.h"
#include "storage/manifest.h"

namespace leveret::storage {

// The end of a log that contains no whole commit and is treated as a torn write.
struct TornTail {
  std::filesystem::path log;
  std::size_t offset = 0;
  std::size_t size = 0;

  // Returns a line for the operator, who is warned because damage can look like a torn write.
  [[nodiscard]] std::string warning() const;
};

struct LogFindings {
  std::vector<std::string> faults;  // Each names a file. Empty if no commit is known to be missing.
  std::vector<TornTail> torn;
};

using WarningHandler = std::function<void(const std::string&)>;

// Visits every change that can be read in the logs that `manifest` needs, in order. Changes nothing.
[[nodiscard]] LogFindings read_logs(const std::filesystem::path& folder, const Manifest& manifest,
                                    const std::function<void(const FileEntry&)>& visit);

// Call this before RocksDB opens a database, because opening makes any loss final. Throws Damage, and changes no file,
// unless the logs contain every commit after the last in the tables. Otherwise warns of any torn write and cuts it off.
void check_logs(const std::filesystem::path& folder, const WarningHandler& warn);

}  // namespace leveret::storage
