#include "server/exchanges/built_in.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/listing.h"
#include "server/http/totals.h"

namespace leveret::http {
namespace {

// RabbitMQ acts on these policy keys; Leveret accepts and ignores them. Any other unknown key is refused.
constexpr std::array<std::string_view, 11> tolerated_policy_keys{
    "federation-upstream",  "federation-upstream-set",  "initial-cluster-size", "max-in-memory-bytes",
    "max-in-memory-length", "queue-leader-locator",     "queue-master-locator", "queue-mode",
    "queue-version",        "stream-filter-size-bytes", "target-group-size"};

json::object host_json(const Call& call, VirtualHost& host, const QueueCounts& counts) {
  json::object object = definition_json(host.definition());
  object.insert({{"default_queue_type", host.definition().default_queue_type},
                 {"tracing", false},
                 {"protected_from_deletion", false},
                 {"cluster_state", json::object({{call.node.name, "running"}})},
                 {"message_stats", message_stats(host.traffic().read(call.now()))}});
  counts.add_to(object);
  return object;
}

}  // namespace

Task list_hosts(Call& call) {
  Listing listing(call);
  const Names names = call.watched_host_names();
  for (const std::string& name : names) {
    QueueCounts counts;
    co_await each_queue(call, Names(1, name), [&](Queue& queue) { counts.add(queue, call.now()); });
    if (VirtualHost* host = call.broker().find_host(name))
      listing.add(name, [&] { return host_json(call, *host, counts); });
    if (call.is_turn_over()) co_await call.pause();
  }
  co_await listing.finish();
}

Task show_host(Call& call) {
  QueueCounts counts;
  co_await each_queue(call, call.host_names(), [&](Queue& queue) { counts.add(queue, call.now()); });
  reply_with_columns(call, host_json(call, call.host(), counts));
}

void put_host(Call& call) {
  const std::string& name = call.target["vhost"];
  const bool existed = call.broker().find_host(name) != nullptr;
  call.document()["name"] = name;
  import_entry(call, "vhosts");
  call.answer_put(existed);
  if (existed) return;
  const Pattern all(".*");
  call.user->permit(name, {all, all, all});
  call.broker().catalog().add(*call.user);
}

Task delete_host(Call& call) {
  const std::string& name = call.target["vhost"];
  const std::string reason = fmt::format("vhost '{}' is deleted", call.host().name());
  co_await close_connections_where(call, reason,
                                   [&](const Client& client) { return client.access->host().name() == name; });
  call.broker().remove_host(call.host());
}

Task list_policies(Call& call) {
  Listing listing(call);
  for (const std::string& name : call.host_names()) {
    const VirtualHost& host = *call.broker().find_host(name);
    for (const Policy& policy : host.policies().all())
      listing.add(policy.name, [&] { return definition_json(host, policy); });
  }
  co_await listing.finish();
}

void show_policy(Call& call) {
  reply_with_columns(call, definition_json(call.host(), found(call.host().policies().find(call.target["policy"]))));
}

void put_policy(Call& call) {
  const bool existed = call.host().policies().find(call.target["policy"]) != nullptr;
  const protocol::Table definition = call.fields().table("definition");
  for (const protocol::Field& key : definition.view()) {
    if (!Policy::uses(key.name) && !is_exchange_policy_key(key.name) &&
        std::ranges::count(tolerated_policy_keys, key.name) == 0)
      throw bad_request("definition: '{}' is not a recognised policy setting", key.name);
  }
  call.document()["vhost"] = call.target["vhost"];
  call.document()["name"] = call.target["policy"];
  import_entry(call, "policies");
  call.answer_put(existed);
}

void delete_policy(Call& call) { call.host().remove_policy(found(call.host().policies().find(call.target["policy"]))); }

}  // namespace leveret::http
