#pragma once

#include <array>
#include <map>
#include <string_view>

#include "server/base/histogram.h"
#include "server/base/meter.h"
#include "server/base/traffic.h"
#include "server/exchanges/exchange_type.h"
#include "server/queues/queue_statistics.h"

namespace leveret {

inline constexpr std::array commit_seconds_bounds{0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                                  0.025,   0.05,   0.1,   0.25,   1.0};
// These are RabbitMQ's bounds, which its dashboard expects.
inline constexpr auto body_bytes_bounds =
    std::to_array<std::uint64_t>({100, 1000, 10'000, 100'000, 1'000'000, 10'000'000, 50'000'000, 100'000'000});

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
  UpdateCounts deleted_caches;
  Losses losses;
  std::uint64_t delayed_not_taken = 0;  // Unroutable when they were due, or too large for their queue.
  std::uint64_t queues_declared = 0;
  std::uint64_t routed_copies = 0;
  std::uint64_t received_to_confirm = 0;
  std::map<std::string_view, std::uint64_t> limit_refusals;  // By the name of the limit.
  // The part of the hosts' traffic that is not of the broker's own protocol or the API, by the protocol's label.
  std::map<std::string_view, Traffic::Totals> traffic_by_protocol;
  Histogram<body_bytes_bounds> published_body_bytes;
  // The time from handing a commit to the storage thread until it is known to be synced.
  Histogram<commit_seconds_bounds> commit_seconds;
};

}  // namespace leveret
