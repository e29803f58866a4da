#pragma once

#include <algorithm>
#include <array>

#include "server/base/meter.h"
#include "server/base/traffic.h"
#include "server/queues/queue_statistics.h"

namespace leveret {

// A histogram of the time from handing a commit to the storage thread until it is known to be synced.
struct CommitTimes {
  static constexpr std::array bounds{0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0};

  std::array<std::uint64_t, bounds.size() + 1> counts{};
  double total_seconds = 0;

  void record(std::chrono::duration<double> time) {
    ++counts.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, time.count()) - bounds.begin()));
    total_seconds += time.count();
  }
};

// Counters for the whole broker, since it started.
struct Statistics {
  Meter connections_opened;
  Meter connections_closed;
  Meter channels_opened;
  Meter channels_closed;
  Meter queues_created;
  Meter queues_deleted;
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
  Traffic::Readings deleted_hosts{};
  QueueTotals queues;
  std::uint64_t dead_letters_not_taken = 0;  // Unroutable, refused, or in a cycle.
  std::uint64_t delayed_not_taken = 0;       // Unroutable when they were due, or too large for their queue.
  CommitTimes commit_times;
};

}  // namespace leveret
