#pragma once

#include <cstdint>
#include <fmt/core.h>
#include <optional>
#include <string>

#include "protocol/error.h"

namespace leveret::mqtt {

// The protocol level in CONNECT.
enum class Version : std::uint8_t { v3_1 = 3, v3_1_1 = 4, v5 = 5 };

// Version 5's reason codes. Version 3 clients get the nearest that they know, or only a closed socket.
enum class Reason : std::uint8_t {
  success = 0x00,
  no_matching_subscribers = 0x10,
  no_subscription_existed = 0x11,
  unspecified_error = 0x80,
  malformed_packet = 0x81,
  protocol_error = 0x82,
  implementation_specific_error = 0x83,
  unsupported_protocol_version = 0x84,
  client_identifier_not_valid = 0x85,
  bad_user_name_or_password = 0x86,
  not_authorized = 0x87,
  server_shutting_down = 0x8B,
  bad_authentication_method = 0x8C,
  keep_alive_timeout = 0x8D,
  session_taken_over = 0x8E,
  topic_filter_invalid = 0x8F,
  topic_name_invalid = 0x90,
  packet_identifier_not_found = 0x92,
  topic_alias_invalid = 0x94,
  packet_too_large = 0x95,
  quota_exceeded = 0x97,
  administrative_action = 0x98,
  retain_not_supported = 0x9A,
  connection_rate_exceeded = 0x9F,
  wildcard_subscriptions_not_supported = 0xA2,
};

[[nodiscard]] constexpr bool is_error(Reason reason) { return reason >= Reason::unspecified_error; }

// Why a client is refused something.
struct Failure {
  Reason reason;
  std::string cause;
};

using MaybeFailure = std::optional<Failure>;

template <typename... Args>
[[nodiscard, gnu::cold, gnu::noinline]] Failure failure(Reason reason, fmt::format_string<Args...> why,
                                                        Args&&... args) {
  return {reason, fmt::format(why, std::forward<Args>(args)...)};
}

// Translates the broker's refusal. `otherwise` is the reason unless a permission is lacking.
[[nodiscard]] inline Failure failure_of(const protocol::ProtocolError& error,
                                        Reason otherwise = Reason::implementation_specific_error) {
  return {error.code == protocol::ReplyCode::access_refused ? Reason::not_authorized : otherwise,
          std::string(error.cause())};
}

}  // namespace leveret::mqtt
