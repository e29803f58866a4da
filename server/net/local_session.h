#pragma once

#include <string>
#include <utility>

#include "server/net/session.h"
#include "server/net/socket_stream.h"

namespace leveret {

// A session whose socket the broker thread reads and writes itself.
class LocalSession : public Session {
 protected:
  LocalSession(EventLoop& loop, SocketStream stream, const ConnectionFactory& make_connection)
      : Session(loop, stream.socket().native_handle(), make_connection), stream_(std::move(stream)) {}

  SocketStream stream_;

 private:
  [[nodiscard]] std::string close_socket() final {
    std::string failure = stream_.tls_failure();
    stream_.close();
    return failure;
  }
  [[nodiscard]] std::string socket_certificate_name() const final { return stream_.certificate_name(); }
};

}  // namespace leveret
