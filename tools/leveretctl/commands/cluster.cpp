#include <boost/algorithm/string.hpp>
#include <cstdio>
#include <iostream>
#include <unistd.h>

#include "tools/leveretctl/commands/commands.h"

namespace leveret::ctl {

// Shows a cluster, and changes its leader and its nodes. The node that is asked answers, even when there is no leader.
namespace {

struct ClusterOptions {
  std::string node;
  bool is_confirmed = false;
};

void print_cluster(const json::value& cluster) {
  const auto at = [&](std::string_view member) { return plain_text(cluster.at(member)); };
  print_fact("Cluster", fmt::format("{}, as {} sees it", at("name"), at("node")));
  print_fact("Leader", cluster.at("leader").is_null() ? "none" : at("leader"));
  print_fact("Term", at("term"));
  print_fact("Min copies", at("min_copies"));
  print_line("");
  json::array nodes = cluster.at("nodes").as_array();
  show_as_times(nodes, "commit_time");
  print_table(nodes, {"name", "role", "in_sync", "commit", "commit_time", "lag_bytes", "address"});
  if (cluster.at("leader").is_null())
    print_line(
        "\nA node that is down may have later commits than these. One that is in sync has all that were confirmed.");
}

void show_cluster(Context& context, const ClusterOptions&) {
  const json::value cluster = context.api().get({"cluster"});
  if (context.wants_json) {
    print_line(serialize(cluster));
  } else {
    print_cluster(cluster);
  }
  if (!cluster.at("problem").is_null()) throw std::runtime_error(plain_text(cluster.at("problem")));
  if (cluster.at("leader").is_null()) throw std::runtime_error("the cluster has no leader");
}

void show_leader(const Context& context, const json::value& cluster) {
  context.show_result(cluster, fmt::format("{} is the leader", plain_text(cluster.at("leader"))));
}

void switch_over(Context& context, const ClusterOptions& options) {
  json::object request;
  if (!options.node.empty()) request["to"] = options.node;
  show_leader(context, context.api().send("POST", {"cluster", "switchover"}, request));
}

void remove_node(Context& context, const ClusterOptions& options) {
  const json::value cluster = context.api().send("DELETE", {"cluster", "nodes", options.node});
  if (context.wants_json) print_line(serialize(cluster));
}

// The warning and the question go to standard error, so an answer counts only if that is a terminal too.
void require_consent(const std::string& node) {
  if (::isatty(STDIN_FILENO) != 1 || ::isatty(STDERR_FILENO) != 1)
    throw std::runtime_error("nothing was changed: there is no terminal to ask on; give --yes to go ahead");
  fmt::print(stderr, "Make {} the leader? Type yes to go ahead: ", printable(node));
  std::string answer;
  if (!std::getline(std::cin, answer)) std::fputc('\n', stderr);
  if (!boost::iequals(boost::trim_copy(answer), "yes")) throw std::runtime_error("nothing was changed");
}

void force_leader(Context& context, const ClusterOptions& options) {
  const auto send = [&](const char* step) {
    return context.api().send("POST", {"cluster", "force-leader"},
                              json::object({{"node", options.node}, {step, true}}));
  };
  report(plain_text(send("dry_run").at("warning")));
  if (!options.is_confirmed) require_consent(options.node);
  show_leader(context, send("confirm"));
}

}  // namespace

void add_cluster_commands(CLI::App& app, Context& context) {
  CLI::App& group = add_group(app, "cluster", "Show a cluster, change its leader, or remove a node");
  group.footer("While there is no leader AMQP does not answer, so give a node's HTTP address in --api.");
  add_command(group, "status", "Show the leader and each node; fails if the cluster has a problem", context,
              show_cluster);
  const Command switchover =
      add_command(group, "switchover", "Have the leader hand over to a node that is in sync", context, switch_over);
  add_name(switchover.app, "NODE", switchover.options.node, "Without it, the leader chooses")->required(false);
  const Command removal = add_command(group, "remove", "Forget a node that has stopped for good", context, remove_node);
  add_name(removal.app, "NODE", removal.options.node, "Its --cluster-node");
  const Command force = add_command(
      group, "force-leader", "Make a node the leader when none can be elected; may lose data", context, force_leader);
  add_name(force.app, "NODE", force.options.node, "Its data becomes the cluster's");
  force.app.add_flag("-y,--yes", force.options.is_confirmed, "Go ahead after the warning, without asking");
}

}  // namespace leveret::ctl
