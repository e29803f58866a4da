#pragma once

#include "server/clients/client.h"
#include "server/clients/transport.h"
#include "server/mqtt/codec/replies.h"
#include "server/mqtt/outbox.h"
#include "server/mqtt/service.h"
#include "server/mqtt/subscriptions.h"

namespace leveret::mqtt {

// What the parts of one MQTT connection share.
struct ConnectionContext : Client {
  ConnectionContext(Service& its_service, Transport& its_transport, SessionClient& its_owner, Peer its_peer,
                    bool on_websocket)
      : Client(its_service.broker(), std::move(its_peer)),
        service(its_service),
        transport(its_transport),
        owner(its_owner),
        outbox(its_transport, broker.store(), its_service.buffers()),
        uses_websocket(on_websocket) {}

  // Returns the name that RabbitMQ shows for the protocol.
  [[nodiscard]] std::string_view protocol() const {
    constexpr std::array<std::string_view, 3> names{"Web MQTT 3-1", "Web MQTT 3-1-1", "Web MQTT 5-0"};
    return names.at(static_cast<std::size_t>(dialect.version) - 3).substr(uses_websocket ? 0 : 4);
  }
  // Keeps what is sent next from promising a change to a persistent session that a crash could undo.
  void hold_until_session_synced() {
    if (session->is_persistent()) outbox.hold_until_synced();
  }

  Service& service;
  Transport& transport;
  SessionClient& owner;
  Outbox outbox;
  Subscriptions subscriptions;

  // The handshake sets these.
  Session* session = nullptr;  // Null again once the connection begins to close.
  Dialect dialect;
  std::uint16_t receive_maximum = UINT16_MAX;
  std::chrono::seconds keep_alive{};
  bool asked_for_expiry = false;

  TimePoint held_until;  // No packet is taken before this time.
  bool uses_websocket;
};

}  // namespace leveret::mqtt
