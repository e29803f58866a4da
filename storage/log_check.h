#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "storage/database_files.h"
#include "storage/manifest.h"

namespace leveret::storage {

// The end of a log, which holds no whole commit and is taken for a torn write.
struct TornTail {
  std::filesystem::path log;
  std::size_t offset = 0;
  std::size_t size = 0;

  // One line for the operator, since damage can look the same.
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

// To be called before RocksDB opens a database, which would make any loss final. Throws Damage, with the files as they
// were, unless the logs hold every commit since the tables' last. Otherwise it warns of a torn write, and cuts it off.
void check_logs(const std::filesystem::path& folder, const WarningHandler& warn);

}  // namespace leveret::storage
