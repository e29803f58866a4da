#pragma once

#include "server/base/operation.h"
#include "server/broker/broker.h"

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

}  // namespace leveret
