#pragma once

#include <array>
#include <utility>

#include "server/exchanges/exchange_type.h"

namespace leveret {

[[nodiscard]] ExchangeTypes built_in_exchange_types();

// The name and type of each exchange that every virtual host has.
inline constexpr std::array<std::pair<const char*, const char*>, 6> standard_exchanges{{
    {"", "direct"},
    {"amq.direct", "direct"},
    {"amq.fanout", "fanout"},
    {"amq.topic", "topic"},
    {"amq.headers", "headers"},
    {"amq.match", "headers"},
}};

}  // namespace leveret
