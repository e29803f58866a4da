#pragma once

#include "server/base/operation.h"
#include "server/broker/broker.h"
#include "server/clients/traffic_counter.h"

namespace leveret {

// Routes a client's message as an operation of its own. A message that is dead-lettered as it arrives needs a sync if
// its dead letter does.
[[nodiscard]] inline PublishResult publish_to(Exchange& exchange, const MessagePtr& message) {
  VirtualHost& host = exchange.host();
  const std::uint64_t moves_before = host.dead_letters().durable_moves();
  Operation operation(host.broker().scheduler());
  PublishResult result = host.router().publish(exchange, message);
  operation.end();
  result.needs_sync |= host.dead_letters().durable_moves() != moves_before;
  return result;
}

// Whether a client that has asked for unroutable messages back gets this one.
[[nodiscard]] inline bool is_unroutable(const PublishResult& result) { return !result.routed && !result.refused; }

inline void count_publish(TrafficCounter& traffic, const PublishResult& result, bool returns_unroutable) {
  traffic.count(Traffic::publish);
  if (!is_unroutable(result)) return;
  if (returns_unroutable) {
    traffic.count(Traffic::return_unroutable);
  } else if (!result.kept) {
    traffic.count(Traffic::drop_unroutable);
  }
}

}  // namespace leveret
