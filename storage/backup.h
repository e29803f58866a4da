#pragma once

#include <filesystem>

#include "storage/database.h"

namespace leveret::storage {

// Copies the current database to a new data directory at `path`, which must not exist. The directory gets that name
// only when it is complete. Throws Error.
void write_backup(Database& database, const std::filesystem::path& path);

// Returns whether `path` is a complete data directory.
[[nodiscard]] bool is_backup(const std::filesystem::path& path);

}  // namespace leveret::storage
