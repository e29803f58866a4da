#pragma once

#include <chrono>
#include <cstdint>

#include "protocol/error.h"
#include "protocol/methods.h"
#include "server/amqp/connection_context.h"
#include "server/amqp/sasl.h"

namespace leveret {

// A connection's limits. They start as the broker's offer, and end as what was agreed.
struct Tuning {
  protocol::ChannelNumber channel_max = 2047;
  std::uint32_t frame_max = 131072;
  std::chrono::seconds heartbeat{60};
};

// Runs the handshake, from connection.start to connection.open-ok.
class Handshake {
 public:
  explicit Handshake(ConnectionContext& connection) : connection_(connection) {}

  void start();
  [[nodiscard]] protocol::MaybeError handle(protocol::MethodId id, protocol::Reader& arguments);
  [[nodiscard]] bool is_complete() const { return connection_.access != nullptr; }
  [[nodiscard]] const Tuning& tuning() const { return tuning_; }
  // A client that has not asked to be told that its login failed expects the socket just to close.
  [[nodiscard]] bool wants_login_failure_notice() const { return wants_login_failure_notice_; }

  [[nodiscard]] protocol::MaybeError handle(const protocol::ConnectionStartOk& start);
  [[nodiscard]] protocol::MaybeError handle(const protocol::ConnectionTuneOk& tune);
  [[nodiscard]] protocol::MaybeError handle(const protocol::ConnectionOpen& open);

 private:
  ConnectionContext& connection_;
  sasl::Login login_{connection_};
  Tuning tuning_;
  bool wants_login_failure_notice_ = false;
  protocol::MethodId expected_ = protocol::ConnectionStartOk::id;
};

}  // namespace leveret
