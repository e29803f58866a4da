#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tools/leveretctl/amqp_link.h"

namespace leveret::ctl {

// What AMQP has no method to ask, found out by trying. A refusal ends a link, so each of these opens its own.

enum class Answer : std::uint8_t { yes, no, unknown };

// Whether the user may publish with another's user_id. It publishes one empty message that no queue can get.
[[nodiscard]] Answer is_impersonator(const Address& broker);
// These throw if it is absent, and pass if the user may not look.
void require_queue(const Address& broker, const std::string& queue);
void require_exchange(const Address& broker, const std::string& exchange);
void declare_queue_if_absent(const Address& broker, const std::string& queue, const json::object& arguments);
// These require that the queue exists.
[[nodiscard]] Answer is_auto_delete(const Address& broker, const std::string& queue);
[[nodiscard]] bool may_be_stream(const Address& broker, const std::string& queue);
[[nodiscard]] bool is_known_to_conflate(const Address& broker, const std::string& queue);
// Throws if the exchange is absent, or is known not to be a cache.
[[nodiscard]] Answer cache_matches_topics(const Address& broker, const std::string& exchange);
// Returns nullopt if the stream is empty. While it is being written to, the result is a recent message.
[[nodiscard]] std::optional<RawMessage> last_in_stream(const Address& broker, const std::string& stream);

}  // namespace leveret::ctl
