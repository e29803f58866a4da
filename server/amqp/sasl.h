#pragma once

#include <string>
#include <string_view>

#include "protocol/error.h"
#include "server/amqp/connection_context.h"

// The ways to log in over AMQP: PLAIN, AMQPLAIN, EXTERNAL and ANONYMOUS.
namespace leveret::sasl {

// Returns the mechanisms' names with spaces between, as connection.start lists them.
[[nodiscard]] std::string offered_mechanisms(const ConnectionContext& connection);

// Sets `client.user`, or logs the cause and returns a refusal that does not reveal it.
[[nodiscard]] protocol::MaybeError log_in(ConnectionContext& connection, std::string_view mechanism,
                                          std::string_view response);

}  // namespace leveret::sasl
