#pragma once

#include <memory>

#include "common/hang_up.h"
#include "server/base/intrusive.h"
#include "server/clients/served_connection.h"
#include "server/net/socket_stream.h"

namespace leveret {

class EventLoop;
struct Woken;

// Carries one connection over a socket. Its pending waits, and the loop's list of open sessions, keep it alive.
class Session : public std::enable_shared_from_this<Session>, public ListHook<Woken>, protected Transport {
 public:
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  // Resumes a blocked connection, writes once, and waits for whatever comes next.
  virtual void serve() = 0;
  [[nodiscard]] bool is_blocked() const { return connection_ && connection_->is_blocked(); }
  void stop() { connection_->stop(); }
  void close();

 protected:
  Session(EventLoop& loop, SocketStream stream, const ConnectionFactory& make_connection);

  void wake() final;

  EventLoop& loop_;
  SocketStream stream_;
  std::unique_ptr<ServedConnection> connection_;  // Null once closed, after which the loop may be gone.

 private:
  [[nodiscard]] std::string certificate_name() const final;
  [[nodiscard]] bool has_peer_left() final { return has_hung_up(stream_.socket().native_handle()); }
};

}  // namespace leveret
