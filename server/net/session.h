#pragma once

#include <memory>

#include "server/amqp/connection.h"
#include "server/base/intrusive.h"
#include "server/net/socket_stream.h"

namespace leveret {

class EventLoop;
struct Woken;

// Carries one connection over a socket. It waits for the socket to be readable before it reads, into the loop's one
// buffer, so an idle session owns none. Its pending waits, and the loop's list of open sessions, keep it alive.
class Session final : public std::enable_shared_from_this<Session>, public ListHook<Woken>, private Transport {
 public:
  Session(EventLoop& loop, SocketStream stream, Peer peer);

  // Resumes a blocked connection, writes once, and waits for whatever comes next.
  void serve();
  [[nodiscard]] bool is_blocked() const { return connection_ && connection_->is_blocked(); }
  void shut_down() { connection_->shut_down(); }
  void close();

 private:
  void wake() override;
  [[nodiscard]] std::string certificate_name() const override;
  void wait_until(Socket::wait_type event, bool& waiting);
  void read();
  void write();
  EventLoop& loop_;
  SocketStream stream_;
  std::unique_ptr<Connection> connection_;            // Null once closed.
  Socket::wait_type read_needs_ = Socket::wait_read;  // A TLS handshake may have to write before it can read on.
  bool waiting_to_read_ = false;
  bool waiting_to_write_ = false;
  bool has_ended_input_ = false;
};

}  // namespace leveret
