#pragma once

#include <optional>

#include "server/amqp/amqp_context.h"
#include "server/amqp/channel/subscription.h"
#include "server/amqp/outbox.h"
#include "server/clients/client.h"
#include "server/clients/transport.h"

namespace leveret {

// What the channels of one AMQP connection share.
struct ConnectionContext : Client {
  ConnectionContext(Broker& its_broker, AmqpContext& shared, Transport& its_transport, Peer its_peer)
      : Client(its_broker, std::move(its_peer)),
        amqp(shared),
        transport(its_transport),
        outbox(its_transport, shared.buffers) {}

  AmqpContext& amqp;
  Transport& transport;
  Outbox outbox;

  // The handshake sets these three, before there is any channel.
  bool expects_live_prefetch = false;  // If true, each basic.qos also applies to existing consumers.
  bool wants_cancel_notices = false;
  bool wants_blocked_notices = false;

  List<Subscription, Stalled> stalled_by_outbox;  // In the order they get the next turn.
  std::size_t paused_channels = 0;
  std::size_t unfinished_body_bytes = 0;
  std::size_t last_body_size = 0;  // Of the last publish.

  // The jobs that are still requeuing and deleting after a close. No frame is taken until they end.
  std::optional<JobRange> closing_jobs;
  TimePoint held_until;              // No frame is taken before this time.
  bool is_reading = true;            // False while the broker, for reasons of its own, is not reading from the client.
  bool frame_is_unfinished = false;  // The frame just handled must be offered again in a later turn.

  void await_closing_jobs(JobNumber before) {
    const Jobs& jobs = broker.jobs();
    if (!jobs.is_any_running(jobs.started_since(before))) return;
    closing_jobs = jobs.started_since(closing_jobs ? closing_jobs->after : before);
  }
};

}  // namespace leveret
