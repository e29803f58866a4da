#pragma once

#include "server/broker/exchange.h"
#include "server/paging/paged_backlog.h"

namespace leveret::http {

[[nodiscard]] inline bool is_cache(const Exchange& exchange) { return exchange.keeps_values(); }
[[nodiscard]] inline bool is_delaying(const Exchange& exchange) { return exchange.type().may_delay(); }

// Returns when the first of the exchange's delayed messages is due, or `never`.
[[nodiscard]] inline TimePoint next_release(Exchange& exchange) {
  const PagedBacklog& delayed = exchange.delayed_messages();
  return delayed.empty() ? never : delayed.next_deadline();
}

}  // namespace leveret::http
