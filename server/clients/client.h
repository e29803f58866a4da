#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/base/log.h"
#include "server/broker/broker.h"
#include "server/clients/host_access.h"
#include "server/clients/peer.h"

namespace leveret {

// Who is at the other end of one connection, and what it may do, whatever its protocol.
struct Client {
  Client(Broker& its_broker, Peer its_peer) : broker(its_broker), peer(std::move(its_peer)) {}

  // Whether a publish of this size may go ahead now. If not, the caller stops reading and waits on the publish gate.
  [[nodiscard]] bool may_publish(std::uint64_t bytes) {
    return broker.gate().is_open() || broker.gate().try_overshoot(overshoot, bytes);
  }

  // Returns the name that the client has given itself, or an empty one.
  [[nodiscard]] std::string_view given_name() const {
    return properties.view()["connection_name"].as_text().value_or("");
  }

  Broker& broker;
  Peer peer;

  // Signing in sets these.
  std::shared_ptr<const User> user;
  std::unique_ptr<const HostAccess> access;
  log::Actor actor;
  std::string mechanism;
  protocol::Table properties;  // What the client says about itself.

  QueueOwner exclusive_queues;
  PublishGate::Overshoot overshoot;
};

}  // namespace leveret
