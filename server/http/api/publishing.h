#pragma once

#include <optional>
#include <string>

#include "server/http/call.h"

namespace leveret::http {

// Returns the message that the request's body describes. Without `routing_key`, the body must give that too.
[[nodiscard]] boost::asio::awaitable<MessagePtr> message_in_body(Call& call, std::optional<std::string> routing_key);
// Returns the encoded `properties` of the request's body. It may run on the helper thread.
[[nodiscard]] protocol::Buffer properties_in_body(Call& call);
// Publishes to the exchange in the path, and fails if the message is invalid.
[[nodiscard]] PublishResult publish_in_path(Call& call, const MessagePtr& message);

}  // namespace leveret::http
