#include <fmt/ranges.h>
#include <set>

#include "server/exchanges/built_in.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/exchange_kinds.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
#include "server/http/samples.h"
#include "server/http/walks.h"
#include "server/paging/paged_backlog.h"

namespace leveret::http {
namespace {

json::object exchange_json(const Call& call, Exchange& exchange, const SampleQuery& samples) {
  json::object object = definition_json(exchange);
  json::object stats;
  add_reading(stats, "publish_in", exchange.flow().in.read(call.now()));
  add_reading(stats, "publish_out", exchange.flow().out.read(call.now()));
  samples.add_flow(stats, exchange.id());
  object["message_stats"] = std::move(stats);
  if (const Policy* policy = exchange.host().policies().for_exchange(exchange.name())) object["policy"] = policy->name;
  if (const auto& alternate = exchange.alternate()) object["alternate_exchange"] = *alternate;
  if (is_cache(exchange)) {
    object.insert({{"cached_keys", exchange.kept_messages().size()},
                   {"cached_bytes", exchange.kept_messages().body_bytes()},
                   {"updates", exchange.type().update_counts().applied},
                   {"conflicts", exchange.type().update_counts().conflicts},
                   {"remembered_deletes", exchange.kept_deletions().size()},
                   {"history_stored_bytes", exchange.kept_log().stored_bytes()},
                   {"effective_policy_definition", to_json(exchange.policy())}});
  }
  if (is_delaying(exchange)) {
    object.insert(
        {{"messages_delayed", exchange.delayed_messages().count()}, {"next_due_at", to_json(next_release(exchange))}});
  }
  return object;
}

}  // namespace

Task list_exchanges(Call& call) {
  Listing listing(call);
  const SampleQuery samples(call);
  co_await each_exchange(call, call.host_names(), [&](Exchange& exchange) {
    if (!query_allows(call, "alternate_exchange", exchange.alternate()) ||
        (call.target.flag("caches") && !is_cache(exchange)))
      return listing.count_unshown(false);
    listing.add(exchange.name(), [&] { return exchange_json(call, exchange, samples); });
  });
  co_await listing.finish();
}

void show_exchange(Call& call) {
  Exchange& exchange = found(call.host().find_exchange(call.exchange_name()));
  json::object object = exchange_json(call, exchange, SampleQuery(call));
  if (call.wants_details()) object["rights"] = rights_json(call, exchange.host(), exchange.name());
  reply_with_columns(call, std::move(object));
}

void put_exchange(Call& call) {
  const HostAccess access = call.access();
  JsonEntry fields = call.fields();
  const bool existed = access.host().find_exchange(call.exchange_name()) != nullptr;
  Exchange* exchange = nullptr;
  require(access.declare_exchange(
      {call.exchange_name(), fields.name("type", default_exchange_type), fields.flag("durable", false),
       fields.flag("auto_delete", false), fields.flag("internal", false), fields.settings("arguments")},
      exchange));
  call.answer_put(existed);
}

void delete_exchange(Call& call) {
  found(call.host().find_exchange(call.exchange_name()));
  require(call.access().delete_exchange(call.exchange_name(), call.target.flag("if-unused")));
}

Exchange& suitable_exchange(const Call& call, Right right, bool (*is_suitable)(const Exchange&)) {
  Exchange& exchange = call.exchange_for(right);
  if (is_suitable(exchange)) return exchange;
  std::set<std::string> types;
  for (const auto& [type, factory] : call.broker().exchange_types()) {
    if (is_suitable(*exchange.host().dry_run_exchange({.name = exchange.name(), .type = type}))) types.insert(type);
  }
  throw bad_request("{} is not of type {}", exchange.subject(), fmt::join(types, " or "));
}

}  // namespace leveret::http
