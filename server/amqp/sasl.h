#pragma once

#include <string>
#include <string_view>

#include "protocol/error.h"
#include "server/amqp/connection_context.h"

// The ways to log in over AMQP: PLAIN, AMQPLAIN, EXTERNAL and ANONYMOUS.
namespace leveret::sasl {

// Returns the mechanisms' names with spaces between, as connection.start lists them.
[[nodiscard]] std::string offered_mechanisms(const AmqpClient& client);

// Sets `client.user`, or logs the cause and returns a refusal that does not reveal it.
[[nodiscard]] protocol::MaybeError log_in(AmqpClient& client, std::string_view mechanism, std::string_view response);

}  // namespace leveret::sasl
