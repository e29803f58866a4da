#include <boost/json/value_from.hpp>

#include "common/version.h"
#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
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
  for (const std::string& name : hosts) {
    VirtualHost* host = call.broker().find_host(name);
    if (host == nullptr) continue;
    host->traffic().add_to(traffic, call.now());
    exchanges += host->exchange_count();
  }
  objects.insert({{"exchanges", exchanges}, {"queues", counts.queues}, {"consumers", counts.consumers}});
  json::object queue_totals;
  counts.add_to(queue_totals);
  json::array listeners;
  for (const auto& [protocol, address] : call.node.ports) {
    listeners.push_back({{"node", call.node.name},
                         {"protocol", protocol},
                         {"ip_address", address.host},
                         {"port", address.port},
                         {"tls", protocol == "amqp/ssl" || protocol == "https"}});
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
                        {"message_stats", message_stats(traffic)},
                        {"queue_totals", std::move(queue_totals)},
                        {"object_totals", std::move(objects)},
                        {"listeners", std::move(listeners)}};
  if (call.node.cluster != nullptr) overview["clustered"] = true;
  if (call.is_monitor()) overview["churn_rates"] = churn_json(call.broker().statistics(), call.now());
  return overview;
}

}  // namespace

Task show_overview(Call& call) {
  const Names hosts = call.watched_host_names();
  QueueCounts counts;
  std::size_t connections = 0;
  std::size_t channels = 0;
  co_await each_queue(call, hosts, [&](Queue& queue) { counts.add(queue, call.now()); });
  co_await each_connection(call, [&](const ClientConnection& connection) {
    if (!call.is_monitor() && connection.client().user != call.user) return;
    ++connections;
    channels += connection.channel_numbers().size();
  });
  reply_with_columns(call, overview_json(call, hosts, counts, {{"connections", connections}, {"channels", channels}}));
}

void show_login_settings(Call& call) { call.reply(json::object({{"oauth_enabled", false}})); }

void show_cluster_name(Call& call) { call.reply({{"name", call.node.cluster_name()}}); }

void show_version(Call& call) { call.reply(json::string(rabbitmq_version)); }

void show_self(Call& call) {
  call.reply({{"name", call.user->name}, {"tags", json::value_from(call.user->tags)}, {"is_internal_user", true}});
}

}  // namespace leveret::http
