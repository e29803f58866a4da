#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "storage/database_files.h"
#include "storage/manifest.h"

namespace leveret::storage {

struct LogFindings {
  std::vector<std::string> faults;                    // Each names a file. Empty if no commit is missing.
  std::map<std::filesystem::path, std::size_t> torn;  // Logs that end in a torn write, and where it starts.
};

// Visits every change that can be read in the logs that `manifest` needs, in order. Changes nothing.
[[nodiscard]] LogFindings read_logs(const std::filesystem::path& folder, const Manifest& manifest,
                                    const std::function<void(const FileEntry&)>& visit);

// To be called before RocksDB opens a database, which would make any loss final. Throws Damage, with the files as they
// were, unless the logs hold every commit since the tables' last. Otherwise it cuts off a torn write.
void check_logs(const std::filesystem::path& folder);

}  // namespace leveret::storage
