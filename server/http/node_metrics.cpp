#include "server/http/node_metrics.h"

#include "common/version.h"

namespace leveret::http {
namespace {

void write_process(const Call& call, Exposition& out) {
  const Node& node = call.node;
  const Node::Usage usage = node.usage();
  out.single("rabbitmq_build_info", "Versions", 1,
             label("rabbitmq_version", rabbitmq_version) + ',' + label("product_name", "Leveret") + ',' +
                 label("product_version", version));
  out.single("rabbitmq_identity_info", "The node's name", 1,
             label("rabbitmq_node", node.name) + ',' + label("rabbitmq_cluster", node.cluster_name()) + ',' +
                 label("rabbitmq_endpoint",
                       call.request.target().starts_with("/metrics/per-object") ? "per-object" : "aggregated"));
  // RabbitMQ's dashboard knows the uptime only by the second name.
  for (const char* name : {"leveret_uptime_seconds", "rabbitmq_erlang_uptime_seconds"})
    out.single(name, "Time since the start", std::chrono::duration<double>(call.now() - node.started_at).count());
  out.family("leveret_certificate_expiry_timestamp_seconds", "When the certificate for AMQPS and HTTPS expires");
  if (node.certificate_expiry != never)
    out.sample(std::chrono::floor<std::chrono::seconds>(node.certificate_expiry.time_since_epoch()).count());
  out.single("leveret_login_failures_total", "Failed logins", node.logins.failures());
  out.single("leveret_logins_slowed_total",
             "Logins that were made to wait or refused, after failures from their address", node.logins.slowed());
  out.single("rabbitmq_process_resident_memory_bytes", "Resident memory", usage.resident_bytes);
  out.single("rabbitmq_resident_memory_limit_bytes", "Where the memory alarm starts", node.options.memory_limit);
  out.single("rabbitmq_disk_space_available_bytes", "Free space for the data directory", usage.free_disk_bytes);
  out.single("rabbitmq_disk_space_available_limit_bytes", "Where the disk alarm starts", node.options.disk_free_limit);
  out.single("leveret_io_threads", "Threads that read, write and encrypt", node.options.io_threads);
  out.single("rabbitmq_process_open_fds", "Open file descriptors", usage.descriptors);
  out.single("rabbitmq_process_max_fds", "The limit on file descriptors", usage.descriptor_limit);
}

void write_alarms(const PublishGate& gate, Exposition& out) {
  out.single("rabbitmq_alarms_memory_used_watermark", "1 during a memory alarm", +gate.is_on(Alarm::memory));
  out.single("rabbitmq_alarms_free_disk_space_watermark", "1 during a disk space alarm",
             +gate.is_on(Alarm::disk_space));
  out.single("leveret_alarms_disk_failure", "1 while writes are failing", +gate.is_on(Alarm::disk_failure));
}

void write_cluster(const cluster::Commands& commands, Exposition& out) {
  using cluster::NodeStatus;
  const cluster::Status status = commands.status();
  const std::vector<NodeStatus>& nodes = status.report.nodes;
  out.single("leveret_alarms_too_few_copies", "1 while too few copies are in sync", +!status.report.has_enough_copies);
  out.single("leveret_cluster_leader", "1 on the leader", +(status.role == cluster::Role::leader));
  out.single("leveret_cluster_has_leader", "1 while this node knows a leader that serves", +status.leader.has_value());
  out.single("leveret_cluster_term", "The number of the last election", status.term);
  out.single("leveret_cluster_min_copies", "The fewest copies behind a confirm", commands.settings().min_copies);
  out.single("leveret_cluster_in_sync_copies", "The size of the in-sync set",
             std::ranges::count_if(nodes, &NodeStatus::is_in_sync));
  out.single("leveret_cluster_etcd_reachable", "1 if etcd answered this node's last call", +status.reaches_etcd);
  out.family("leveret_cluster_node_in_sync", "1 for a member of the in-sync set");
  for (const NodeStatus& node : nodes) out.sample(+node.is_in_sync, label("node", node.name));
  out.family("leveret_cluster_node_commit", "The number of a node's last commit");
  for (const NodeStatus& node : nodes) out.sample(node.last_commit.index, label("node", node.name));
  out.family("leveret_cluster_node_lag_bytes", "The size of the commits that a node lacks");
  for (const NodeStatus& node : nodes) out.sample(status.lag_bytes(node), label("node", node.name));
}

}  // namespace

void write_node_metrics(const Call& call, Exposition& out) {
  write_process(call, out);
  if (call.uses_broker) write_alarms(call.broker().gate(), out);
  if (call.node.cluster != nullptr) write_cluster(call.node.cluster->commands(), out);
}

}  // namespace leveret::http
