#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "protocol/field_writer.h"
#include "server/amqp/outbox.h"

namespace leveret {

class Connection;

// What all of a broker's connections share.
struct Roster {
  // A name and an id. The name alone is not unique: a client may reset its socket and come back from the same port
  // while the broker, which is not reading from the old one, has yet to notice.
  using Key = std::pair<std::string, std::uint64_t>;

  // The connections that have finished their handshake and have not begun to close. Those of one name are oldest first.
  std::map<Key, Connection*> open;
  std::uint64_t last_id = 0;
  Outbox::Pools buffers;
  std::size_t read_ahead_bytes = 0;  // Of all connections together.
  protocol::Table advertised;        // More server properties.
  std::string anonymous_user;        // Empty unless SASL ANONYMOUS is offered.
};

}  // namespace leveret
