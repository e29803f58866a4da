#include "server/clients/client_connection.h"

#include "server/clients/client_events.h"

namespace leveret {

void ClientConnection::join_registry() {
  key_ = registry_.add(client().peer.name(), *this);
  opened_at_ = broker_.now();
  broker_.statistics().connections_opened.add(broker_.now());
  ++client().user->connections;
  ++client().access->host().quota().connections;
  events::connection_created(*this);
}

void ClientConnection::leave_registry() {
  registry_.remove(key_);
  broker_.statistics().connections_closed.add(broker_.now());
  --client().user->connections;
  --client().access->host().quota().connections;
  events::connection_closed(*this);
}

}  // namespace leveret
