#pragma once

#include <map>
#include <string>

#include "protocol/field_writer.h"
#include "server/amqp/outbox.h"

namespace leveret {

class Connection;

// What all of a broker's connections share.
struct Roster {
  // Those that have finished their handshake and have not begun to close, by name.
  std::map<std::string, Connection*, std::less<>> open;
  Outbox::Pools buffers;
  protocol::Table advertised;  // More server properties.
  std::string anonymous_user;  // Empty unless SASL ANONYMOUS is offered.
};

}  // namespace leveret
