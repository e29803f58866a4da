#pragma once

#include <functional>
#include <optional>

#include "bench/perf/board.h"
#include "protocol/field_writer.h"

namespace leveret::perf {

// One delivery of a snapshot. Its views last for the call that it is passed to.
struct Replayed {
  std::string_view key;
  std::string_view body;
  bool is_deletion = false;
};

struct SnapshotEnd {
  double seconds = 0;         // From the bind to the end marker.
  std::int64_t revision = 0;  // The end marker's, or zero if it has none.
};

// Binds a new queue with `key` and `arguments`, and passes on each delivery before the end marker. Throws if the broker
// sends a reset.
SnapshotEnd take_snapshot(const Address& address, std::string_view exchange, std::string_view key,
                          const protocol::Table& arguments, const std::function<void(const Replayed&)>& on_replayed);

struct SnapshotResult {
  std::size_t keys = 0;
  std::uint64_t deliveries = 0;          // The keys, and the live updates that came among them.
  double seconds = 0;                    // From the bind to the end marker.
  std::optional<Histogram> round_trips;  // Another client's, meanwhile. Only AMQP has them.
};

// Throws if `board` has fewer values than `keys`.
[[nodiscard]] SnapshotResult whole_snapshot(const Board& board, std::size_t keys, std::uint64_t deliveries,
                                            std::chrono::duration<double> time);

// Binds a new queue with "#", and reads to the end marker. Requires that `board` is empty, and that its keys all have
// values; throws if one does not come.
[[nodiscard]] SnapshotResult read_snapshot(const Address& address, const std::string& exchange, const Payload& payload,
                                           Board& board, std::size_t keys);

}  // namespace leveret::perf
