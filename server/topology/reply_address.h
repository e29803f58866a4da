#pragma once

#include <string_view>

// Direct reply-to. A channel that consumes from the pseudo-queue gets a private queue, whose name is the address that
// responders see. Clients can publish to that queue and ask if it is there, and do nothing else with it.
namespace leveret {

inline constexpr std::string_view reply_pseudo_queue = "amq.rabbitmq.reply-to";
inline constexpr std::string_view reply_address_prefix = "amq.rabbitmq.reply-to.";

[[nodiscard]] inline bool is_reply_address(std::string_view name) { return name.starts_with(reply_address_prefix); }

}  // namespace leveret
