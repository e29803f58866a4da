#pragma once

#include <filesystem>
#include <memory>

#include "storage/database.h"

namespace leveret::storage {

// Opens or creates a RocksDB database. Throws Error, naming the file, if it is damaged.
[[nodiscard]] std::unique_ptr<Database> open_rocks_database(const std::filesystem::path& path);

}  // namespace leveret::storage
