#pragma once

#include <string>

#include "server/clients/sign_in.h"
#include "server/mqtt/connection_context.h"

namespace leveret::mqtt {

// Answers CONNECT: it signs the client in, and gives it a session.
class Handshake {
 public:
  explicit Handshake(ConnectionContext& connection) : connection_(connection) {}

  // On success the connection has a session. If there is neither a session nor a failure, the packet must be offered
  // again, after `held_until`, the end of a job or a sync.
  [[nodiscard]] MaybeFailure handle(const Packet& packet);
  // Sends the refusal, if the client has shown which version it would understand.
  void refuse(const Failure& why);

 private:
  struct Request {
    Connect connect;
    std::string host_name;
    std::string client_id;
    std::string queue_name;
    std::uint32_t expiry_seconds = 0;
    Will will;
  };

  [[nodiscard]] MaybeFailure read(const Packet& packet, Request& request);
  [[nodiscard]] MaybeFailure log_in(Request& request);
  [[nodiscard]] MaybeFailure open_host(const Request& request);
  [[nodiscard]] MaybeFailure read_will(Request& request);
  [[nodiscard]] MaybeFailure authorize_takeover(const Request& request) const;
  // Returns false if the old queue has yet to go.
  [[nodiscard]] bool displace_earlier_session(const Request& request);
  [[nodiscard]] MaybeFailure open_session(Request& request);
  [[nodiscard]] protocol::Buffer connack_properties(const Request& request) const;

  ConnectionContext& connection_;
  LoginAttempt login_{connection_.service.settings().logins, connection_.peer};
  bool knows_version_ = false;
  bool had_durable_queue_ = false;  // If so, CONNACK waits until whatever became of that is synced.
};

}  // namespace leveret::mqtt
