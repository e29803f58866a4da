#include "server/net/session.h"

#include "server/base/log.h"
#include "server/net/event_loop.h"

namespace leveret {

Session::Session(EventLoop& loop, SocketStream stream, const ConnectionFactory& make_connection)
    : loop_(loop), stream_(std::move(stream)), connection_(make_connection(*this)) {
  Session::wake();
}

void Session::close() {
  const auto keep_alive = shared_from_this();
  if (const std::string failure = stream_.tls_failure(); !failure.empty())
    log::peer_warning("dropping {}: {}", connection_->client().peer.address, failure);
  stream_.close();
  connection_.reset();
  unlink();
  loop_.forget(keep_alive);
}

void Session::wake() { loop_.wake(*this); }

std::string Session::certificate_name() const {
  const Peer& peer = connection_->client().peer;
  return peer.relayed ? peer.relayed->certificate_name : stream_.certificate_name();
}

}  // namespace leveret
