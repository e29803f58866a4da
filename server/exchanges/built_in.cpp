#include "server/exchanges/built_in.h"

#include "server/exchanges/consistent_hash.h"
#include "server/exchanges/delayed.h"
#include "server/exchanges/direct.h"
#include "server/exchanges/fanout.h"
#include "server/exchanges/headers.h"
#include "server/exchanges/last_value/exchange.h"
#include "server/exchanges/modulus_hash.h"
#include "server/exchanges/random.h"
#include "server/exchanges/recent_history.h"
#include "server/exchanges/topic.h"

namespace leveret {

ExchangeTypes matching_exchange_types() {
  return {
      {"direct", make_exchange_type<DirectExchange>},
      {"fanout", make_exchange_type<FanoutExchange>},
      {"headers", make_exchange_type<HeadersExchange>},
      {"topic", make_exchange_type<TopicExchange>},
      {"x-consistent-hash", make_exchange_type<ConsistentHashExchange>},
      {"x-modulus-hash", make_exchange_type<ModulusHashExchange>},
      {"x-random", make_exchange_type<RandomExchange>},
  };
}

ExchangeTypes built_in_exchange_types() {
  ExchangeTypes types = matching_exchange_types();
  types.emplace("x-delayed-message", make_exchange_type<DelayedExchange>);
  types.emplace("x-lvc", make_exchange_type<LastValueExchange>);
  types.emplace("x-recent-history", make_exchange_type<RecentHistoryExchange>);
  return types;
}

ExchangeDefinition topic_cache(std::string name) {
  return {
      .name = std::move(name),
      .type = "x-lvc",
      .durable = true,
      .arguments = protocol::Table::build([](protocol::FieldWriter& out) { out.name("x-lvc-match").text("topic"); })};
}

bool is_exchange_policy_key(std::string_view key) {
  return std::ranges::count(last_value::Settings::policy_keys, key) > 0;
}

protocol::MaybeError check_exchange_policy(protocol::TableView definition, std::string_view subject) {
  return last_value::Settings::check_policy(definition, subject);
}

}  // namespace leveret
