#pragma once

#include "server/base/operation.h"
#include "server/broker/broker.h"
#include "server/clients/host_access.h"
#include "server/clients/peer.h"
#include "server/clients/traffic_counter.h"
#include "server/message/annotations.h"

namespace leveret {

// Who publishes a message. There is no peer for what is left of a transaction whose channel has closed.
struct Publisher {
  const HostAccess* access;
  const Peer* peer = nullptr;
  std::uint16_t channel = 0;
  bool wants_all_or_none = false;  // If set and any queue is full, no queue gets the message and no cache keeps it.
};

// Whether something is switched on that has to see each of this client's messages.
[[nodiscard]] inline bool needs_screening(VirtualHost& host, const HostAccess& access) {
  return host.is_tracing() || host.quota().is_out_of_bytes() || access.has_topic_permissions();
}

// Returns an error, and counts the refusal, if max-stored-bytes keeps the message out.
[[nodiscard]] protocol::MaybeError refuse_if_host_is_full(Exchange& exchange, const Message& message);

// The slow path of publish_to(): it applies limits, topic permissions and an original address, and traces.
[[nodiscard]] PublishResult screen_and_route(Exchange& exchange, const MessagePtr& message, Publisher publisher);

// Routes a client's message as an operation of its own. A message that is dead-lettered as it arrives needs a sync if
// its dead letter does.
[[nodiscard]] inline PublishResult publish_to(Exchange& exchange, const MessagePtr& message,
                                              const Publisher& publisher) {
  VirtualHost& host = exchange.host();
  const bool is_screened = needs_screening(host, *publisher.access) || publisher.wants_all_or_none ||
                           message->may_have_annotation(annotation::original_address);
  const std::uint64_t moves_before = host.dead_letters().durable_moves();
  host.broker().statistics().published_body_bytes.record(message->body_size());
  Operation operation(host.broker().scheduler());
  PublishResult result =
      is_screened ? screen_and_route(exchange, message, publisher) : host.router().publish(exchange, message);
  operation.end();
  result.needs_sync |= host.dead_letters().durable_moves() != moves_before;
  return result;
}

// Whether a client that has asked for unroutable messages back gets this one.
[[nodiscard]] inline bool is_unroutable(const PublishResult& result) { return !result.routed && !result.refused; }

// A write that a cache has kept is not counted as unroutable, even if it is returned for want of a subscriber.
inline void count_publish(TrafficCounter& traffic, const PublishResult& result, bool returns_unroutable) {
  traffic.count(Traffic::publish);
  if (is_unroutable(result) && !result.kept)
    traffic.count(returns_unroutable ? Traffic::return_unroutable : Traffic::drop_unroutable);
}

}  // namespace leveret
