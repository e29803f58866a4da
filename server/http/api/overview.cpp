#include <boost/json/value_from.hpp>
#include <set>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

#include "common/version.h"
#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
#include "server/http/totals.h"

namespace leveret::http {
namespace {

json::array exchange_types_json(const Call& call) {
  std::set<std::string> names;
  for (const auto& [name, factory] : call.broker().exchange_types()) names.insert(name);
  json::array types;
  for (const std::string& name : names) types.push_back({{"name", name}, {"enabled", true}});
  return types;
}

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

// Threads stand for RabbitMQ's Erlang processes. Clients read the limit into 32 bits.
std::uint32_t thread_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NPROC, &limit);
  return static_cast<std::uint32_t>(std::min<rlim_t>(limit.rlim_cur, std::numeric_limits<std::int32_t>::max()));
}

std::int64_t thread_count() {
  std::error_code unknown;
  return std::distance(std::filesystem::directory_iterator("/proc/self/task", unknown), {});
}

json::object node_json(const Call& call) {
  const Node& node = call.node;
  const Node::Usage usage = node.usage();
  const PublishGate& gate = call.broker().gate();
  return {{"name", node.name},
          {"type", "disc"},
          {"running", true},
          {"being_drained", false},
          {"partitions", json::array()},
          {"os_pid", std::to_string(::getpid())},
          {"uptime", std::chrono::floor<Milliseconds>(call.now() - node.started_at).count()},
          {"processors", std::thread::hardware_concurrency()},
          {"proc_used", thread_count()},
          {"proc_total", thread_limit()},
          {"run_queue", 0},
          // These are the RabbitMQ plugins whose features are built in.
          {"enabled_plugins", json::array({"rabbitmq_consistent_hash_exchange", "rabbitmq_delayed_message_exchange",
                                           "rabbitmq_management", "rabbitmq_prometheus"})},
          {"fd_used", usage.descriptors},
          {"fd_total", usage.descriptor_limit},
          {"mem_used", usage.resident_bytes},
          {"mem_limit", node.options.memory_limit},
          {"mem_alarm", gate.is_on(Alarm::memory)},
          {"mem_calculation_strategy", "rss"},
          {"disk_free", usage.free_disk_bytes},
          {"disk_free_limit", node.options.disk_free_limit},
          {"disk_free_alarm", gate.is_on(Alarm::disk_space)},
          {"disk_failure_alarm", gate.is_on(Alarm::disk_failure)},
          {"db_dir", std::filesystem::absolute(node.options.data_directory).string()},
          {"rates_mode", "basic"},
          {"rabbitmq_version", rabbitmq_version},
          {"leveret_version", version},
          {"exchange_types", exchange_types_json(call)}};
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
                        {"cluster_name", call.node.name},
                        {"node", call.node.name},
                        {"rates_mode", "basic"},
                        {"disable_stats", false},
                        {"default_queue_type", "classic"},
                        {"exchange_types", exchange_types_json(call)},
                        {"message_stats", message_stats(traffic)},
                        {"queue_totals", std::move(queue_totals)},
                        {"object_totals", std::move(objects)},
                        {"listeners", std::move(listeners)}};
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

Task list_nodes(Call& call) {
  Listing listing(call);
  listing.add(call.node.name, [&] { return node_json(call); });
  co_await listing.finish();
}

void show_node(Call& call) {
  if (call.target["node"] != call.node.name) throw not_found();
  reply_with_columns(call, node_json(call));
}

// Clients require each of RabbitMQ's categories, most of which are parts of Erlang, and so take no memory here.
void show_node_memory(Call& call) {
  if (call.target["node"] != call.node.name) throw not_found();
  const std::uint64_t resident = call.node.usage().resident_bytes;
  const std::uint64_t messages = std::min<std::uint64_t>(
      resident, call.broker().paging().pager.resident_bytes() + call.broker().paging().value_budget.resident_bytes);
  json::object memory{{"binary", messages},
                      {"other_system", resident - messages},
                      {"strategy", "rss"},
                      {"total", {{"rss", resident}, {"allocated", resident}, {"erlang", 0}}}};
  for (const char* category : {"allocated_unused",
                               "atom",
                               "code",
                               "connection_channels",
                               "connection_other",
                               "connection_readers",
                               "connection_writers",
                               "metadata_store",
                               "metadata_store_ets",
                               "metrics",
                               "mgmt_db",
                               "mnesia",
                               "msg_index",
                               "other_ets",
                               "other_proc",
                               "plugins",
                               "queue_procs",
                               "quorum_ets",
                               "quorum_queue_dlx_procs",
                               "quorum_queue_procs",
                               "reserved_unallocated",
                               "stream_queue_coordinator_procs",
                               "stream_queue_procs",
                               "stream_queue_replica_reader_procs"})
    memory[category] = 0;
  reply_with_columns(call, {{"memory", std::move(memory)}});
}

void show_login_settings(Call& call) { call.reply(json::object({{"oauth_enabled", false}})); }

void show_cluster_name(Call& call) { call.reply({{"name", call.node.name}}); }

void show_version(Call& call) { call.reply(json::string(rabbitmq_version)); }

void show_self(Call& call) {
  call.reply({{"name", call.user->name}, {"tags", json::value_from(call.user->tags)}, {"is_internal_user", true}});
}

// Lists only the RabbitMQ feature flags whose absence a client could notice.
Task list_feature_flags(Call& call) {
  struct Flag {
    const char* name;
    const char* description;
    bool is_enabled;
  };
  static constexpr std::array<Flag, 6> flags{{
      {"drop_unroutable_metric", "Unroutable messages are counted", true},
      {"empty_basic_get_metric", "Gets from empty queues are counted", true},
      {"implicit_default_bindings", "The default exchange leads to every queue", true},
      {"quorum_queue", "Quorum queues, each as one synced copy", true},
      {"stream_queue", "Streams", false},
      {"virtual_host_metadata", "Virtual hosts have descriptions and tags", true},
  }};
  Listing listing(call);
  for (const Flag& flag : flags) {
    listing.add(flag.name, [&] {
      return json::object{{"name", flag.name},
                          {"desc", flag.description},
                          {"state", flag.is_enabled ? "enabled" : "unavailable"},
                          {"stability", flag.is_enabled ? "required" : "stable"},
                          {"doc_url", ""},
                          {"provided_by", "leveret"}};
    });
  }
  co_await listing.finish();
}

Task list_nothing(Call& call) {
  if (call.target.has("vhost")) std::ignore = call.host();
  Listing listing(call);
  co_await listing.finish();
}

}  // namespace leveret::http
