#pragma once

#include <cstddef>
#include <cstdint>

#include "storage/log_fragments.h"

namespace leveret::storage {

// What the bytes after a log's last whole record can be. Each commit is synced before the next is written, so a power
// cut tears at most one record: it loses that record's end, or leaves zeros for any of its pages.
enum class TailKind : std::uint8_t {
  torn,           // The bytes look like one torn record.
  lacks_headers,  // The bytes look torn, but data follows a zeroed header, so they may be several records.
  damaged,        // No power cut could leave these bytes.
};

// Requires that the tail, which runs from `start` to the end of the file, is not empty and has no whole record.
[[nodiscard]] TailKind classify_tail(const Fragments& fragments, std::size_t start);

}  // namespace leveret::storage
