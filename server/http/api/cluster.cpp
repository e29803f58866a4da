#include "server/base/log.h"
#include "server/http/api/handlers.h"
#include "server/http/await_callback.h"
#include "server/http/json_text.h"

namespace leveret::http {
namespace {

using Result = cluster::Commands::Result;

cluster::Commands& commands_of(const Call& call) {
  if (call.node.cluster == nullptr)
    throw Failure(Status::not_found, "not_found", "this broker is in no cluster; see --cluster-etcd");
  return call.node.cluster->commands();
}

json::object cluster_json(const Call& call, const cluster::Status& status) {
  const cluster::Settings& settings = commands_of(call).settings();
  json::array nodes;
  for (const cluster::NodeStatus& node : status.report.nodes) nodes.push_back(member_json(status, node));
  return {{"name", settings.cluster},
          {"node", settings.node},
          {"leader", status.leader ? json::value(*status.leader) : json::value()},
          {"term", status.term},
          {"min_copies", settings.min_copies},
          {"problem", text_or_null(status.problem)},
          {"nodes", std::move(nodes)}};
}

// Returns the text of a command that was done.
std::string require_done(Result result) {
  switch (result.kind) {
    case Result::Kind::not_found: throw Failure(Status::not_found, "not_found", result.text);
    case Result::Kind::refused: throw Failure(Status::conflict, "conflict", result.text);
    case Result::Kind::unavailable: throw unavailable(result.text);
    default: return std::move(result.text);
  }
}

}  // namespace

json::object member_json(const cluster::Status& status, const cluster::NodeStatus& node) {
  const std::uint64_t made_at = node.last_commit.made_at;
  return {{"name", node.name},
          {"role", name_of(node.role)},
          {"in_sync", node.is_in_sync},
          {"commit", node.last_commit.index},
          {"commit_time", made_at != 0 ? json::value(made_at) : json::value()},
          {"lag_bytes", status.lag_bytes(node)},
          {"address", node.address}};
}

void show_cluster(Call& call) { call.reply(cluster_json(call, commands_of(call).status())); }

Task switch_over(Call& call) {
  cluster::Commands& commands = commands_of(call);
  JsonEntry fields = call.fields();
  const std::string to = fields.text("to", "");
  for (const std::string& field : fields.unread())
    throw bad_request("unknown field '{}'; name the node in 'to'", field);
  log::info("user '{}' asks for a switchover", call.user->name);
  require_done(co_await await_callback<Result>([&](auto done) { commands.switch_over(to, std::move(done)); }));
  show_cluster(call);
}

Task force_leader(Call& call) {
  cluster::Commands& commands = commands_of(call);
  const std::string name = call.fields().text("node");
  const bool is_dry_run = call.fields().flag("dry_run", false);
  const bool only_warns = is_dry_run || !call.fields().flag("confirm", false);
  const std::string warning = require_done(
      co_await await_callback<Result>([&](auto done) { commands.force_leader(name, only_warns, std::move(done)); }));
  if (is_dry_run) co_return call.reply(json::object({{"warning", warning}}));
  if (only_warns) throw bad_request(R"({} To go on, add "confirm": true.)", warning);
  show_cluster(call);
}

// The leader's next report may still have the node.
Task remove_node(Call& call) {
  cluster::Commands& commands = commands_of(call);
  const std::string name = call.target["node"];
  require_done(co_await await_callback<Result>([&](auto done) { commands.remove(name, std::move(done)); }));
  log::info("user '{}' has removed node '{}'", call.user->name, name);
  cluster::Status status = commands.status();
  std::erase_if(status.report.nodes, [&](const cluster::NodeStatus& node) { return node.name == name; });
  call.reply(cluster_json(call, status));
}

}  // namespace leveret::http
