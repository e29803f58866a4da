#pragma once

#include <cstdint>
#include <random>

#include "server/base/followups.h"
#include "server/base/jobs.h"
#include "server/base/limits.h"
#include "server/base/timers.h"
#include "server/broker/catalog.h"
#include "server/broker/route_cache.h"
#include "server/broker/statistics.h"
#include "server/exchanges/exchange_type.h"
#include "server/paging/large_messages.h"
#include "server/paging/message_map.h"
#include "server/paging/pager.h"
#include "server/paging/publish_gate.h"
#include "storage/store.h"

namespace leveret {

// What all the exchanges and queues of one broker share.
struct Services {
  storage::Store& store;
  ExchangeTypes exchange_types;
  Limits limits;
  TimePoint now;

  Timers timers{};
  // Kept apart because expiry writes to the disk, and so must wait for it when heartbeats must not.
  Timers message_deadlines{};
  PublishGate gate{store, limits};
  Catalog catalog{store};
  LargeMessages large_messages{store};
  Pager pager{store, large_messages, limits};
  ValueBudget value_budget{};
  KnownRoutes known_routes{limits.known_route_bytes};
  Followups followups{*this};
  Statistics statistics{};
  std::minstd_rand random{static_cast<std::uint32_t>(now.time_since_epoch().count())};  // For jitter alone.

  std::size_t read_ahead_bytes = 0;  // Of all connections together.

  // Rises by about one for each message handled, which slices count.
  std::uint64_t work_done = 0;

  const SliceClock* slice_clock = nullptr;  // Without one, slices end by their counts alone.
  Jobs jobs{*this};                         // Last, because a job may hold queues and messages.

  static constexpr std::uint64_t unlimited_work = std::uint64_t{1} << 62U;
  [[nodiscard]] Slice start_slice(std::uint64_t work = unlimited_work) { return {work_done, work, slice_clock}; }
  void end_slice() { work_done += limits.work_per_slice; }
};

}  // namespace leveret
