#pragma once

#include <cstddef>
#include <string>

#include "protocol/field_writer.h"
#include "server/access/login_throttle.h"
#include "server/amqp/outbox.h"
#include "server/clients/connection_registry.h"

namespace leveret {

// What all AMQP connections share. It outlives any one broker.
struct AmqpContext {
  ConnectionRegistry& connections;
  std::string anonymous_user{};  // Empty unless SASL ANONYMOUS is offered.
  protocol::Table advertised{};  // More server properties.
  LoginThrottle logins{};        // The HTTP side shares it.
  Outbox::Pools buffers{};
  std::size_t read_ahead_bytes = 0;  // The total for all connections.
};

}  // namespace leveret
