#pragma once

#include "server/net/local_session.h"

namespace leveret {

// A session whose socket has the connection's bytes as they are. It waits for the socket to be readable before it
// reads, into the loop's one buffer, so an idle session owns none.
class SocketSession final : public LocalSession {
 public:
  SocketSession(EventLoop& loop, SocketStream stream, const ConnectionFactory& make_connection)
      : LocalSession(loop, std::move(stream), make_connection) {}

  void serve() override;

 private:
  void wait_until(Socket::wait_type event, bool& waiting);
  void read();
  // Returns false if the socket may have nothing more.
  [[nodiscard]] bool read_once(std::span<char> body_room, std::span<char> buffer);
  void write();
  [[nodiscard]] Transfer write_parts();

  Socket::wait_type read_needs_ = Socket::wait_read;  // A TLS handshake may have to write before it can read on.
  bool waiting_to_read_ = false;
  bool waiting_to_write_ = false;
  bool has_ended_input_ = false;
};

}  // namespace leveret
