#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/database_files.h"
#include "storage/log_tail.h"

namespace leveret::storage {

struct LogCondition {
  struct Damage {
    std::size_t offset = 0;
    std::size_t size = 0;
  };
  struct Tail {
    std::size_t offset = 0;
    TailKind kind = TailKind::damaged;
  };

  std::vector<Damage> damage;  // Each is followed by a whole record.
  std::optional<Tail> tail;    // Whatever follows the last whole record.
};

enum class LogKind : std::uint8_t { write_ahead, manifest };

// Visits each whole record in the file's bytes, also those that follow damage.
[[nodiscard]] LogCondition read_log(std::string_view bytes, LogKind kind,
                                    const std::function<void(std::string_view)>& visit);

// Visits the changes in a record of the write-ahead log. Throws Error if it is not a batch that Leveret wrote.
void read_batch(std::string_view record, const std::function<void(const FileEntry&)>& visit);

}  // namespace leveret::storage
