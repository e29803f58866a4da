#pragma once

#include <array>
#include <utility>

#include "server/exchanges/exchange_type.h"
#include "server/topology/definitions.h"

namespace leveret {

// Returns the types that keep no messages, and so can do the matching for another type.
[[nodiscard]] ExchangeTypes matching_exchange_types();
[[nodiscard]] ExchangeTypes built_in_exchange_types();

// These two know the policy keys that the built-in types read.
[[nodiscard]] bool is_exchange_policy_key(std::string_view key);
[[nodiscard]] protocol::MaybeError check_exchange_policy(protocol::TableView definition, std::string_view subject);

// The type of an exchange that is declared over HTTP without one.
inline constexpr const char* default_exchange_type = "direct";

// Returns the definition of a durable cache that matches patterns.
[[nodiscard]] ExchangeDefinition topic_cache(std::string name);

struct StandardExchange {
  const char* name;
  const char* type;
  bool internal = false;
  const char* only_host = nullptr;

  [[nodiscard]] bool is_in(std::string_view host) const { return only_host == nullptr || only_host == host; }
  [[nodiscard]] ExchangeDefinition definition() const {
    return {.name = name, .type = type, .durable = true, .internal = internal};
  }
};

inline constexpr const char* trace_exchange = "amq.rabbitmq.trace";
inline constexpr const char* event_exchange = "amq.rabbitmq.event";
inline constexpr const char* event_host = "/";

// A virtual host has these exchanges from the start.
inline constexpr std::array<StandardExchange, 8> standard_exchanges{{
    {"", "direct"},
    {"amq.direct", "direct"},
    {"amq.fanout", "fanout"},
    {"amq.topic", "topic"},
    {"amq.headers", "headers"},
    {"amq.match", "headers"},
    {trace_exchange, "topic", true},
    {event_exchange, "topic", true, event_host},
}};

}  // namespace leveret
