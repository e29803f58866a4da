#pragma once

#include <memory>

#include "storage/data_directory.h"
#include "storage/database.h"

namespace leveret::storage {

// Opens the directory's RocksDB database, or creates it in a new directory. Throws Error, naming the file, if it is
// damaged.
[[nodiscard]] std::unique_ptr<Database> open_rocks_database(DataDirectory& directory);

}  // namespace leveret::storage
