#pragma once

#include <string>
#include <string_view>

#include "protocol/error.h"
#include "server/amqp/connection_context.h"
#include "server/clients/sign_in.h"

// The ways to log in over AMQP: PLAIN, AMQPLAIN, EXTERNAL and ANONYMOUS.
namespace leveret::sasl {

// Returns the mechanisms' names with spaces between, as connection.start lists them.
[[nodiscard]] std::string offered_mechanisms(const ConnectionContext& connection);

// One connection's login.
class Login {
 public:
  explicit Login(ConnectionContext& connection) : connection_(connection) {}

  // Sets the connection's user, or logs the cause and returns a refusal that does not reveal it. If the client must
  // wait for its turn, this does neither, and has the frame offered again then.
  [[nodiscard]] protocol::MaybeError attempt(std::string_view mechanism, std::string_view response);

 private:
  ConnectionContext& connection_;
  LoginAttempt attempt_{connection_.amqp.logins, connection_.peer};
};

}  // namespace leveret::sasl
