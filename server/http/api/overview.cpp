#include "common/version.h"
#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
#include "server/http/samples.h"
#include "server/http/totals.h"

namespace leveret::http {
namespace {

json::object churn_json(const Statistics& statistics, TimePoint now) {
  json::object churn;
  add_reading(churn, "connection_created", statistics.connections_opened.read(now));
  add_reading(churn, "connection_closed", statistics.connections_closed.read(now));
  add_reading(churn, "channel_created", statistics.channels_opened.read(now));
  add_reading(churn, "channel_closed", statistics.channels_closed.read(now));
  add_reading(churn, "queue_created", statistics.queues_created.read(now));
  add_reading(churn, "queue_deleted", statistics.queues_deleted.read(now));
  return churn;
}

json::object overview_json(const Call& call, const Names& hosts, const QueueCounts& counts, json::object objects) {
  Traffic::Readings traffic;
  std::size_t exchanges = 0;
  std::vector<storage::Id> ids;
  for (const std::string& name : hosts) {
    VirtualHost* host = call.broker().find_host(name);
    if (host == nullptr) continue;
    host->traffic().add_to(traffic, call.now());
    exchanges += host->exchange_count();
    ids.push_back(host->id());
  }
  objects.insert({{"exchanges", exchanges}, {"queues", counts.queues}, {"consumers", counts.consumers}});
  json::object queue_totals;
  counts.add_to(queue_totals);
  json::object stats = message_stats(traffic);
  const SampleQuery samples(call);
  samples.add_lengths(queue_totals, ids);
  samples.add_traffic(stats, ids);
  json::array listeners;
  for (const auto& [protocol, address] : call.node.ports) {
    listeners.push_back({{"node", call.node.name},
                         {"protocol", protocol},
                         {"ip_address", address.host},
                         {"port", address.port},
                         {"tls", protocol.ends_with("/ssl") || protocol == "https"}});
  }
  json::object overview{{"product_name", "Leveret"},
                        {"product_version", version},
                        {"leveret_version", version},
                        {"rabbitmq_version", rabbitmq_version},
                        {"management_version", rabbitmq_version},
                        {"cluster_name", call.node.cluster_name()},
                        {"node", call.node.name},
                        {"rates_mode", "basic"},
                        {"disable_stats", false},
                        {"default_queue_type", "classic"},
                        {"exchange_types", exchange_types_json(call)},
                        {"message_stats", std::move(stats)},
                        {"queue_totals", std::move(queue_totals)},
                        {"object_totals", std::move(objects)},
                        {"listeners", std::move(listeners)}};
  if (call.node.cluster != nullptr) overview["clustered"] = true;
  if (call.is_monitor()) overview["churn_rates"] = churn_json(call.broker().statistics(), call.now());
  return overview;
}

}  // namespace

Task show_overview(Call& call) {
  Names hosts = call.watched_host_names();
  std::erase_if(hosts, [&](const std::string& name) { return !query_allows(call, "vhost", name); });
  QueueCounts counts;
  std::size_t connections = 0;
  std::size_t channels = 0;
  co_await each_queue(call, hosts, [&](Queue& queue) { counts.add(queue, call.now()); });
  co_await each_connection(call, [&](const ClientConnection& connection) {
    if (!call.is_monitor() && connection.client().user != call.user) return;
    if (!query_allows(call, "vhost", connection.client().access->host().name())) return;
    ++connections;
    channels += connection.channel_numbers().size();
  });
  reply_with_columns(call, overview_json(call, hosts, counts, {{"connections", connections}, {"channels", channels}}));
}

void show_login_settings(Call& call) { call.reply(json::object({{"oauth_enabled", false}})); }

void show_cluster_name(Call& call) { call.reply({{"name", call.node.cluster_name()}}); }

void show_version(Call& call) { call.reply(json::string(rabbitmq_version)); }

}  // namespace leveret::http
