#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "storage/database.h"
#include "storage/log_check.h"

namespace leveret::storage {

// Writes to `target`, which must be empty, the newest version of each record that can be read from the files of the
// database in `folder`, which it does not change. Records may then name others that are lost. The result looks as after
// a crash, and its ids and revisions go on above all that were found. Returns one line for each fault. Throws Error.
// A torn write is no fault, and goes to `warn`.
[[nodiscard]] std::vector<std::string> salvage(const std::filesystem::path& folder, Database& target,
                                               const WarningHandler& warn);

}  // namespace leveret::storage
