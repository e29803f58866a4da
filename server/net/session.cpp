#include "server/net/session.h"

#include "server/base/log.h"
#include "server/net/event_loop.h"

namespace leveret {

Session::Session(EventLoop& loop, int descriptor, const ConnectionFactory& make_connection)
    : loop_(loop), connection_(make_connection(*this)), descriptor_(descriptor) {
  Session::wake();
}

void Session::close() {
  const auto keep_alive = shared_from_this();
  if (const std::string failure = close_socket(); !failure.empty())
    log::peer_warning("dropping {}: {}", connection_->client().peer.address, failure);
  connection_.reset();
  unlink();
  loop_.forget(keep_alive);
}

void Session::wake() { loop_.wake(*this); }

Session::Ending Session::due_ending(bool has_ended_input, bool has_unwritten_output) const {
  const bool is_finished = connection_->state() == ServedConnection::State::finished;
  if (is_finished && (has_unwritten_output || connection_->has_output())) return Ending::none;
  // A client that has ended its input may still have frames that are not handled.
  if (has_ended_input && !connection_->is_blocked()) return Ending::everything;
  // Closing outright with input unread would reset the socket, and the client might never read the last frame.
  return is_finished && !connection_->awaits_hang_up() ? Ending::output : Ending::none;
}

std::string Session::certificate_name() const {
  const Peer& peer = connection_->client().peer;
  return peer.relayed ? peer.relayed->certificate_name : socket_certificate_name();
}

}  // namespace leveret
