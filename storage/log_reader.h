#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/database_files.h"

// RocksDB's log format, which its manifest has too: records, cut into checksummed fragments within blocks of 32 KiB.
namespace leveret::storage {

struct LogCondition {
  struct Damage {
    std::size_t offset = 0;
    std::size_t size = 0;
  };

  std::vector<Damage> damage;
  // Where a last record starts that is cut short, or that turns into zeros, as a crash leaves one.
  std::optional<std::size_t> torn_at;
};

// Visits each whole record in the file's bytes, also those that follow damage.
[[nodiscard]] LogCondition read_log(std::string_view bytes, const std::function<void(std::string_view)>& visit);

// Visits the changes in a record of the write-ahead log. Throws Error if it is not a batch that Leveret wrote.
void read_batch(std::string_view record, const std::function<void(const FileEntry&)>& visit);

}  // namespace leveret::storage
