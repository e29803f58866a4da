#pragma once

#include <memory>

#include "server/amqp/outbox.h"
#include "server/amqp/subscription.h"
#include "server/broker/broker.h"
#include "server/clients/connection_registry.h"
#include "server/clients/host_access.h"
#include "server/clients/transport.h"

namespace leveret {

// What the channels of one connection share.
struct Client {
  Broker& broker;
  Roster& roster;
  Transport& transport;
  Peer peer;
  Outbox outbox;

  // The handshake sets these, before there is any channel.
  std::shared_ptr<const User> user{};
  std::unique_ptr<const HostAccess> access{};
  protocol::Table properties{};
  std::string mechanism{};
  bool expects_live_prefetch = false;  // Its consumers follow each basic.qos.
  bool wants_cancel_notices = false;
  bool wants_blocked_notices = false;
  QueueOwner exclusive_queues{};
  List<Subscription, Stalled> stalled_by_outbox{};  // In the order they get the next turn.
  std::size_t paused_channels = 0;
  std::size_t unfinished_body_bytes = 0;
  PublishGate::Squeezed squeezed{};
  // What a close has yet to requeue and delete. No frame is taken until it is done.
  std::optional<JobRange> closing_jobs{};
  bool is_heard = true;              // False while the broker, for reasons of its own, is not reading from it.
  bool frame_is_unfinished = false;  // The frame just handled must be offered again in a later turn.

  void await_closing_jobs(JobNumber before) {
    const Jobs& jobs = broker.jobs();
    if (!jobs.is_any_running(jobs.started_since(before))) return;
    closing_jobs = jobs.started_since(closing_jobs ? closing_jobs->after : before);
  }
};

}  // namespace leveret
