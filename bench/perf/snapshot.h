#pragma once

#include "bench/perf/board.h"

namespace leveret::perf {

struct SnapshotResult {
  std::size_t keys = 0;
  std::uint64_t deliveries = 0;  // The keys, and the live updates that came among them.
  double seconds = 0;            // From the bind to the end marker.
  Histogram round_trips;         // Another client's, meanwhile.
};

// Binds a new queue with "#", and reads to the end marker. Requires that `board` is empty, and that its keys all have
// values; throws if one does not come.
[[nodiscard]] SnapshotResult read_snapshot(const Address& address, const std::string& exchange, const Payload& payload,
                                           Board board, std::size_t keys);

}  // namespace leveret::perf
