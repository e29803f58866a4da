#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/hang_up.h"
#include "server/base/intrusive.h"
#include "server/clients/served_connection.h"

namespace leveret {

class EventLoop;
struct Woken;

// Carries one connection over a socket. Its pending waits, and the loop's list of open sessions, keep it alive.
class Session : public std::enable_shared_from_this<Session>, public ListHook<Woken>, protected Transport {
 public:
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  // Resumes a blocked connection, writes for up to a slice, and waits for whatever comes next.
  virtual void serve() = 0;
  [[nodiscard]] bool is_blocked() const { return connection_ && connection_->is_blocked(); }
  void stop() { connection_->stop(); }
  void close();

 protected:
  enum class Ending : std::uint8_t { none, output, everything };

  Session(EventLoop& loop, int descriptor, const ConnectionFactory& make_connection);

  void wake() final;
  // Returns what to end now, for a socket that has the connection's bytes as they are.
  [[nodiscard]] Ending due_ending(bool has_ended_input, bool has_unwritten_output) const;

  EventLoop& loop_;
  std::unique_ptr<ServedConnection> connection_;  // Null once closed, after which the loop may be gone.

 private:
  // Returns why TLS failed, or "" if it has not.
  [[nodiscard]] virtual std::string close_socket() = 0;
  [[nodiscard]] virtual std::string socket_certificate_name() const = 0;

  [[nodiscard]] std::string certificate_name() const final;
  [[nodiscard]] bool has_peer_left() final { return has_hung_up(descriptor_); }
  [[nodiscard]] bool was_reset() final { return is_reset(descriptor_); }

  int descriptor_;
};

}  // namespace leveret
