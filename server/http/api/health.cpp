#include <boost/algorithm/string.hpp>

#include "common/numbers.h"
#include "server/base/random.h"
#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/topology/reply_address.h"

namespace leveret::http {
namespace {

void report(Call& call, std::string_view failure, json::object details = {}) {
  details["status"] = failure.empty() ? "ok" : "failed";
  if (!failure.empty()) details["reason"] = failure;
  call.reply(details, failure.empty() ? Status::ok : Status::service_unavailable);
}

json::object role_json(const Call& call) {
  if (call.node.cluster == nullptr) return {};
  const cluster::Status status = call.node.cluster->commands().status();
  return {{"role", name_of(status.role)}, {"leader", status.leader ? json::value(*status.leader) : json::value()}};
}

std::uint16_t number_in_path(const Call& call, std::string_view part) {
  const auto number = parse_number<std::uint16_t>(call.target[part]);
  if (!number) throw bad_request("the {} must be a number from 0 to 65535", part);
  return *number;
}

// RabbitMQ's other names for what Leveret serves. Its names for AMQP 1.0 are left out, as Leveret does not speak that.
std::string listener_protocol(const std::string& name) {
  static const std::map<std::string_view, std::string_view> aliases{
      {"amqp091", "amqp"},           {"amqp0.9.1", "amqp"},     {"amqp0-9-1", "amqp"}, {"amqp0_9_1", "amqp"},
      {"amqps", "amqp/ssl"},         {"http1", "http"},         {"http1.1", "http"},   {"http_api", "http"},
      {"management", "http"},        {"management_ui", "http"}, {"ui", "http"},        {"http/prometheus", "http"},
      {"https/prometheus", "https"}, {"mqtts", "mqtt/ssl"}};
  const auto alias = aliases.find(name);
  return alias != aliases.end() ? std::string(alias->second) : name;
}

}  // namespace

// A broker has recovered everything before it serves, so an answer is all that these checks can ask.
void report_healthy(Call& call) { report(call, ""); }

void report_role(Call& call) { report(call, "", role_json(call)); }

void check_ready(Call& call) {
  Cluster* cluster = call.node.cluster;
  report(call, cluster == nullptr || cluster->has_route() ? "" : "no leader is serving", role_json(call));
}

void check_leader(Call& call) {
  Cluster* cluster = call.node.cluster;
  report(call, cluster == nullptr || cluster->serves_here() ? "" : "this node does not serve as the leader",
         role_json(call));
}

// Fails if stopping this node would block publishers.
void check_quorum_critical(Call& call) {
  if (call.node.cluster == nullptr) return report(call, "");
  const cluster::Commands& commands = call.node.cluster->commands();
  const cluster::Status status = commands.status();
  const auto others = std::ranges::count_if(status.report.nodes, [&](const cluster::NodeStatus& node) {
    return node.name != call.node.name && node.is_in_sync &&
           (node.role == cluster::Role::leader || node.role == cluster::Role::follower);
  });
  const bool is_needed = std::cmp_less(others, commands.settings().min_copies);
  report(call, is_needed ? "without this node, too few copies would be in sync" : "");
}

void check_alarms(Call& call) {
  if (!call.uses_broker) return report(call, "");
  const PublishGate& gate = call.broker().gate();
  if (gate.alarm_reason().empty()) return report(call, "");
  json::array alarms;
  if (gate.is_on(Alarm::memory)) alarms.push_back({{"node", call.node.name}, {"resource", "memory"}});
  if (gate.is_on(Alarm::disk_space) || gate.is_on(Alarm::disk_failure))
    alarms.push_back({{"node", call.node.name}, {"resource", "disk"}});
  if (gate.is_on(Alarm::too_few_copies)) alarms.push_back({{"node", call.node.name}, {"resource", "copies"}});
  report(call, fmt::format("There are alarms in effect: {}", gate.alarm_reason()), {{"alarms", std::move(alarms)}});
}

void check_port(Call& call) {
  const std::uint16_t wanted = number_in_path(call, "port");
  json::array ports;
  for (const Node::Port& port : call.node.ports) {
    if (port.address.port == wanted) return report(call, "", {{"port", wanted}});
    ports.emplace_back(port.address.port);
  }
  report(call, "No active listener", {{"missing", wanted}, {"ports", std::move(ports)}});
}

void check_protocols(Call& call) {
  json::array protocols;
  for (const Node::Port& port : call.node.ports) protocols.emplace_back(port.protocol);
  json::array missing;
  std::vector<std::string> wanted;
  boost::split(wanted, boost::to_lower_copy(call.target["protocols"]), boost::is_any_of(","));
  for (const std::string& asked : wanted) {
    const std::string name = listener_protocol(asked);
    if (std::ranges::count(call.node.ports, name, &Node::Port::protocol) == 0) missing.emplace_back(name);
  }
  if (missing.empty()) return report(call, "", {{"protocols", protocols}});
  report(call, "No active listener", {{"protocols", protocols}, {"missing", missing}});
}

void check_certificate(Call& call) {
  const std::map<std::string, int> days_in{{"days", 1}, {"weeks", 7}, {"months", 30}, {"years", 365}};
  const auto unit = days_in.find(boost::to_lower_copy(call.target["unit"]));
  if (unit == days_in.end()) throw bad_request("the unit must be days, weeks, months or years");
  const std::chrono::days within(number_in_path(call, "count") * unit->second);
  if (call.node.certificate_expiry > call.now() + within) return report(call, "");
  report(call, "Certificates expiring", {{"expires_at", to_json(call.node.certificate_expiry)}});
}

// The test queue is named like a direct-reply queue, so that no policy applies to it.
void check_aliveness(Call& call) {
  VirtualHost& host = call.access().host();
  Queue& queue = host.add_queue({.name = generate_name(reply_address_prefix)}, nullptr);
  constexpr std::string_view no_properties{"\0\0", 2};
  const MessagePtr sent = Message::create({"", queue.name(), no_properties, {}}, {}, "alive");
  host.router().publish(queue, sent);
  const std::optional<Delivery> delivery = queue.get();
  host.remove_queue(queue);
  report(call, delivery && delivery->message == sent ? "" : "the test message did not come back");
}

}  // namespace leveret::http
