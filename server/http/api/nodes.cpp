#include <map>
#include <set>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

#include "common/version.h"
#include "server/http/api/handlers.h"
#include "server/http/listing.h"

namespace leveret::http {
namespace {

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

json::object own_node_json(const Call& call) {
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
          {"io_threads", node.options.io_threads},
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

// A leader knows the resources of no node but its own.
std::map<std::string, json::object> all_nodes(const Call& call) {
  std::map<std::string, json::object> nodes;
  json::object& own = nodes[call.node.name] = own_node_json(call);
  if (call.node.cluster == nullptr) return nodes;
  own["too_few_copies_alarm"] = call.broker().gate().is_on(Alarm::too_few_copies);
  const cluster::Status status = call.node.cluster->commands().status();
  for (const cluster::NodeStatus& member : status.report.nodes) {
    json::object& node = nodes[member.name];
    const json::object fields = member_json(status, member);
    node.insert(fields.begin(), fields.end());
    node.insert(
        {{"type", "disc"}, {"running", member.role != cluster::Role::unreachable}, {"partitions", json::array()}});
  }
  return nodes;
}

}  // namespace

json::array exchange_types_json(const Call& call) {
  std::set<std::string> names;
  for (const auto& [name, factory] : call.broker().exchange_types()) names.insert(name);
  json::array types;
  for (const std::string& name : names) types.push_back({{"name", name}, {"enabled", true}});
  return types;
}

Task list_nodes(Call& call) {
  Listing listing(call);
  for (const auto& node : all_nodes(call)) listing.add(node.first, [&] { return node.second; });
  co_await listing.finish();
}

void show_node(Call& call) {
  const auto node = all_nodes(call).extract(call.target["node"]);
  if (!node) throw not_found();
  reply_with_columns(call, std::move(node.mapped()));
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

}  // namespace leveret::http
