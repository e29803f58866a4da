#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "bench/perf/histogram.h"
#include "bench/perf/link.h"
#include "bench/perf/snapshot.h"
#include "bench/perf/stopwatch.h"
#include "bench/perf/workload.h"

namespace leveret::perf {

struct Result {
  std::string broker;
  std::uint64_t published = 0;
  std::uint64_t completed = 0;  // Deliveries or confirms, as the workload says.
  Times times;                  // From the first publish to the last delivery and confirm.
  Histogram latency;            // From publish to the same.
  std::size_t last_values_checked = 0;
  std::size_t history_checked = 0;   // Updates, over all the keys whose history was read.
  std::uint64_t stream_checked = 0;  // Messages read back after stream-write.
  std::uint64_t conflated_deliveries = 0;
  std::optional<SnapshotResult> snapshot;
  std::optional<bool> syncs;  // Whether the broker syncs a write before it answers, if it says.
};

// Drives all the workload's connections from this thread, printing the rate to standard error each second. Publishing
// ends early once `interrupted` is set. Throws if a message or last value is lost, repeated, reordered or changed.
[[nodiscard]] Result run(const Address& address, const Workload& workload, const std::atomic<bool>& interrupted);

}  // namespace leveret::perf
