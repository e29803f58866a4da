#pragma once

#include <cstdint>
#include <random>

#include "server/broker/catalog.h"
#include "server/broker/followups.h"
#include "server/broker/jobs.h"
#include "server/broker/known_routes.h"
#include "server/broker/large_messages.h"
#include "server/broker/limits.h"
#include "server/broker/message_map.h"
#include "server/broker/publish_gate.h"
#include "server/broker/statistics.h"
#include "server/broker/timers.h"
#include "server/exchanges/exchange_type.h"
#include "server/queues/pager.h"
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
