#include "server/cluster/commands.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "server/cluster/node.h"
#include "server/cluster/transactions.h"

namespace leveret::cluster {
namespace {

using Kind = Commands::Result::Kind;

constexpr std::chrono::seconds longest_wait_for_leader{20};

template <typename... Args>
Commands::Result refused(fmt::format_string<Args...> why, Args&&... args) {
  return {Kind::refused, fmt::format(why, std::forward<Args>(args)...)};
}

Commands::Result changed_meanwhile() { return refused("the cluster changed meanwhile; try again"); }

bool is_ready_to_lead(const NodeStatus& node) { return node.role == Role::follower && node.is_in_sync; }

Role role_of(const Status& status, const std::string& name) {
  const auto found = std::ranges::find(status.report.nodes, name, &NodeStatus::name);
  return found != status.report.nodes.end() ? found->role : Role::unknown;
}

std::string describe(const CommitHeader& commit) {
  if (commit.index == 0) return "no data at all";
  const auto seconds = static_cast<std::time_t>(commit.made_at / 1000);
  return fmt::format("the commits up to number {}, made at {:%Y-%m-%d %H:%M:%S} UTC", commit.index,
                     fmt::gmtime(seconds));
}

}  // namespace

Status Commands::status() const { return node_.status(); }

const Settings& Commands::settings() const { return node_.context().settings; }

void Commands::switch_over(const std::string& to, const Callback& done) {
  const Status before = status();
  if (!before.leader) return done({Kind::unavailable, "there is no leader to hand over"});
  if (to == *before.leader) return done({});
  const auto ready = std::ranges::find_if(before.report.nodes, [&](const NodeStatus& node) {
    return is_ready_to_lead(node) && (to.empty() || node.name == to);
  });
  if (to.empty() && ready == before.report.nodes.end()) return done(refused("no follower is in sync"));
  const bool is_ready = ready != before.report.nodes.end();
  with_node(is_ready ? ready->name : to, done, [this, is_ready, term = before.term, done](const Registration& node) {
    const Context& context = node_.context();
    if (!is_ready) return done(refused("node '{}' is not an in-sync follower", node.node));
    if (context.view().term() != term) return done(changed_meanwhile());
    submit(transactions::name_successor(context.view(), node.disk), done,
           [this, name = node.node, term, done] { await_leader(name, term, done); });
  });
}

void Commands::remove(const std::string& name, const Callback& done) {
  with_node(name, done, [this, done](const Registration& node) {
    const Context& context = node_.context();
    if (const Role role = role_of(status(), node.node); role != Role::unreachable && role != Role::unknown) {
      return done(refused("node '{}' is running; stop it first", node.node));
    }
    if (contains(context.view().in_sync, node.disk)) {
      return done(
          refused("node '{}' is still in the in-sync set, which it leaves once the leader has {} copies without it",
                  node.node, context.settings.min_copies));
    }
    submit(transactions::remove_node(context.view(), node), done, [done] { done({}); });
  });
}

void Commands::force_leader(const std::string& name, bool is_dry_run, const Callback& done) {
  with_node(name, done, [this, is_dry_run, done](const Registration& node) {
    Context& context = node_.context();
    const View& view = context.view();
    if (view.leader && (view.leader->disk != node.disk || status().leader)) {
      return done(refused("node '{}' is the elected leader, so no leader need be forced", view.leader->node));
    }
    if (view.cluster == ClusterId() && node.cluster == ClusterId()) {
      return done(refused("node '{}' has no data of this cluster", node.node));
    }
    if (is_dry_run) return done({Kind::done, describe_loss(node)});
    context.warning("an operator forces node '{}' to lead: {}", node.node, describe_loss(node));
    submit(transactions::force_leader(view, node), done,
           [this, forced = node.node, term = view.term(), done] { await_leader(forced, term, done); });
  });
}

std::string Commands::describe_loss(const Registration& node) const {
  const View& view = node_.context().view();
  if (contains(view.in_sync, node.disk)) {
    return fmt::format("Node '{}' is in sync, so nothing confirmed is lost, but its disk becomes the only copy.",
                       node.node);
  }
  std::string text = fmt::format(
      "Node '{}' has {}. Every message, value and definition that was confirmed after that is lost for good, revisions "
      "may repeat, and the other nodes' data is overwritten as they join.",
      node.node, describe(node.last_commit));
  for (const Registration& other : view.nodes) {
    if (other.disk == node.disk) continue;
    if (contains(view.in_sync, other.disk)) {
      text += fmt::format(" Starting node '{}' instead would lose nothing.", other.node);
    } else if (node.last_commit.precedes(other.last_commit)) {
      text += fmt::format(" Node '{}' has more: {}.", other.node, describe(other.last_commit));
    }
  }
  return text;
}

void Commands::with_node(const std::string& name, const Callback& done, std::function<void(const Registration&)> act) {
  node_.context().coordinator.submit({}, [this, name, done, act = std::move(act)](Coordinator::Result result) {
    if (result == Coordinator::Result::unknown) return done(etcd_failure());
    const Registration* node = node_.context().view().find(name);
    if (node == nullptr) return done({Kind::not_found, fmt::format("the cluster has no node '{}'", name)});
    act(*node);
  });
}

void Commands::submit(Etcd::Transaction transaction, const Callback& done, std::function<void()> on_applied) {
  node_.context().coordinator.submit(
      std::move(transaction), [this, done, on_applied = std::move(on_applied)](Coordinator::Result result) {
        if (result == Coordinator::Result::applied) return on_applied();
        done(result == Coordinator::Result::refused ? changed_meanwhile() : etcd_failure());
      });
}

Commands::Result Commands::etcd_failure() const {
  return {Kind::unavailable, "cannot use etcd: " + node_.context().coordinator.failure()};
}

void Commands::await_leader(const std::string& name, Term after, Callback done) {
  awaited_.push_back({name, after, node_.context().now + longest_wait_for_leader, std::move(done)});
}

void Commands::tick() {
  if (awaited_.empty()) return;
  const Status current = status();
  const Context& context = node_.context();
  const auto outcome = [&](const AwaitedLeader& awaited) -> std::optional<Result> {
    if (current.leader && current.term != awaited.after) {
      if (current.leader == awaited.name) return Result();
      return Result{Kind::unavailable, fmt::format("node '{}' took over instead", *current.leader)};
    }
    if (current.leader && context.view().successor == DiskId()) {
      return refused("the leader does not find node '{}' ready to take over", awaited.name);
    }
    if (context.now < awaited.deadline) return std::nullopt;
    return Result{Kind::unavailable, fmt::format("node '{}' is not serving after {} s, and will once it can",
                                                 awaited.name, longest_wait_for_leader.count())};
  };
  awaited_.remove_if([&](const AwaitedLeader& awaited) {
    const std::optional<Result> result = outcome(awaited);
    if (result) awaited.done(*result);
    return result.has_value();
  });
}

}  // namespace leveret::cluster
