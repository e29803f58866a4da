#include "server/exchanges/built_in.h"

#include "server/exchanges/consistent_hash.h"
#include "server/exchanges/delayed.h"
#include "server/exchanges/direct.h"
#include "server/exchanges/fanout.h"
#include "server/exchanges/headers.h"
#include "server/exchanges/last_value/exchange.h"
#include "server/exchanges/topic.h"

namespace leveret {

ExchangeTypes matching_exchange_types() {
  return {
      {"direct", make_exchange_type<DirectExchange>},
      {"fanout", make_exchange_type<FanoutExchange>},
      {"headers", make_exchange_type<HeadersExchange>},
      {"topic", make_exchange_type<TopicExchange>},
      {"x-consistent-hash", make_exchange_type<ConsistentHashExchange>},
  };
}

ExchangeTypes built_in_exchange_types() {
  ExchangeTypes types = matching_exchange_types();
  types.emplace("x-delayed-message", make_exchange_type<DelayedExchange>);
  types.emplace("x-lvc", make_exchange_type<LastValueExchange>);
  return types;
}

}  // namespace leveret
