#pragma once

#include <boost/beast/http/message.hpp>
#include <memory>

#include "server/net/session.h"
#include "server/net/socket_stream.h"

namespace leveret {

// Returns a session that answers `upgrade`, which has been read from `stream`, and then carries the connection's bytes
// in binary WebSocket messages.
[[nodiscard]] std::shared_ptr<Session> make_websocket_session(EventLoop& loop, SocketStream stream,
                                                              const ConnectionFactory& make_connection,
                                                              const boost::beast::http::request_header<>& upgrade,
                                                              std::string subprotocol);

}  // namespace leveret
