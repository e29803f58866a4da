#pragma once

#include <filesystem>

#include "storage/database.h"

namespace leveret::storage {

// Makes a data directory at `path`, which must not exist, from the database as it stands. It gets that name only when
// it is whole. Throws Error.
void write_backup(Database& database, const std::filesystem::path& path);

}  // namespace leveret::storage
