#include "server/cluster/node.h"

#include <fmt/format.h>

#include "server/cluster/transactions.h"

namespace leveret::cluster {
namespace {

constexpr Milliseconds wait_before_founding{1000};

}  // namespace

Node::Node(const Settings& settings, const Environment& environment, DiskId disk_id, const StoredState& stored)
    : context_{settings,
               environment.host,
               environment.network,
               environment.disk,
               {environment.disk, disk_id, stored},
               {environment.etcd, settings.lease / 4, [this] { on_etcd_answer(); }}} {}

void Node::tick() {
  context_.now += tick_interval;
  context_.coordinator.tick();
  if (lease_ && lease_->is_lost() && !leader_) lease_.reset();
  if (lease_) lease_->tick();
  if (leader_) leader_->tick();
  if (follower_) follower_->tick();
  advance();
}

void Node::accept(std::unique_ptr<Link> link) {
  if (leader_) leader_->accept(std::move(link));
}

void Node::replicate(const storage::Commit& commit) {
  if (leader_) leader_->replicate(commit);
}

void Node::on_broker_stopped() {
  broker_ = BrokerStage::none_or_running;
  leader_.reset();
  lease_.reset();
  advance();
}

void Node::leave(std::function<void()> on_left) {
  is_leaving_ = true;
  on_left_ = std::move(on_left);
  leave_by_ = context_.now + (leader_ ? 3 * context_.settings.lease : Milliseconds());
  advance();
}

void Node::on_etcd_answer() {
  end_stale_roles();
  if (leader_) leader_->on_view();
  advance();
}

void Node::advance() {
  if (view().leader) had_leader_at_ = context_.now;
  if (!reaches_etcd() || view().cluster != ClusterId()) saw_no_cluster_at_ = context_.now;
  if (leader_) check_leadership();
  if (context_.coordinator.has_view() && !leader_ && broker_ == BrokerStage::none_or_running) take_role();
  if (context_.replica.is_open() && !has_refused_) {
    const bool is_cut_off = follower_ && follower_->is_cut_off() && !context_.replica.failure();
    const bool lacks_leader = is_cut_off || context_.now - had_leader_at_ > context_.settings.heartbeat_interval();
    const bool awaits_admission = view().leader && follower_ && !follower_->report();
    registrar_.update(lacks_leader, awaits_admission, is_cut_off ? follower_->term() : 0);
  }
  // The leader and the follower log their own problems.
  const bool has_waited = context_.now - had_leader_at_ > context_.settings.lease;
  const bool should_log = !context_.coordinator.failure().empty() || context_.replica.failure() || has_waited;
  const std::string current = should_log ? problem() : "";
  if (current != std::exchange(logged_problem_, current) && !current.empty()) context_.warning("{}", current);
  if (is_leaving_) check_departure();
}

// A deposed leader cannot confirm, because its successor is in its set and has stopped answering it here.
void Node::end_stale_roles() {
  if (leader_ && leader_->term() != view().term()) step_down({"its lease has expired, or its key was deleted"});
  if (follower_ && follower_->term() != view().term()) {
    follower_.reset();
    context_.host.close_relays();
    context_.host.on_route_changed();
  }
}

// A founder that crashed before it could store the cluster's id is known by its disk id.
bool Node::belongs_to_cluster() const {
  const Replica& replica = context_.replica;
  if (!replica.has_data() || view().cluster == ClusterId()) return true;
  return view().cluster == (replica.cluster() != ClusterId() ? replica.cluster() : founded_by(replica.disk_id()));
}

bool Node::has_etcd_gone_back() const {
  const Replica& replica = context_.replica;
  const Term highest = view().leader ? view().term() : view().term_base + view().revision;
  return replica.cluster() == view().cluster && highest < replica.promised_term();
}

void Node::take_role() {
  Replica& replica = context_.replica;
  if (has_refused_ || follower_) return;
  if (!belongs_to_cluster()) {
    has_refused_ = true;
    return context_.host.refuse_to_join(fmt::format(
        "it holds {} data, and cluster '{}' already has its own; check --cluster-name and --cluster-etcd, or keep this "
        "data elsewhere and give the node an empty data directory",
        replica.cluster() == ClusterId() ? "a standalone broker's" : "another cluster's", context_.settings.cluster));
  }
  const std::optional<ElectedLeader>& elected = view().leader;
  if (!replica.is_open()) {
    if (const auto& failure = replica.failure()) {
      has_refused_ = true;
      return context_.host.refuse_to_join(*failure);
    }
    if (replica.is_idle() && !is_leaving_) replica.open([this] { advance(); });
  } else if (view().cluster == ClusterId()) {
    found_cluster();
  } else if (!elected) {
    stand();
  } else if (lease_ && elected->lease == lease_->id() && !has_etcd_gone_back()) {
    context_.info("elected as the leader of term {}", view().term());
    successor_ = {};
    leader_.emplace(context_, lease_->id());
  } else if (elected->disk == replica.disk_id() && elected->node == context_.settings.node) {
    // The key is left from a term that this node has ended, or from before a restart.
    lease_.reset();
    request(transactions::resign(view(), successor_));
  } else if (!has_etcd_gone_back()) {
    lease_.reset();
    follower_.emplace(context_, *elected);
  }
}

// If any node has a cluster's data, etcd has lost its record, and a new cluster would shut that data out.
bool Node::may_found() const {
  const auto has_cluster = [](const Registration& node) {
    return node.cluster != ClusterId() && node.last_commit.index != 0;
  };
  if (context_.replica.has_data() && context_.replica.cluster() != ClusterId()) return false;
  return std::ranges::none_of(view().nodes, has_cluster);
}

// A blank node first gives any node that has data the time to register, or to found the cluster itself.
void Node::found_cluster() {
  const bool has_waited = context_.now - saw_no_cluster_at_ >= wait_before_founding;
  if (may_found() && !is_leaving_ && (has_waited || context_.replica.has_data()))
    request(transactions::found_cluster(context_.replica.disk_id()));
}

void Node::stand() {
  const Replica& replica = context_.replica;
  if (replica.failure()) return check_disk();
  if (!contains(view().in_sync, replica.disk_id())) return;
  if (has_etcd_gone_back() || is_leaving_ || !replica.is_idle()) return;
  const bool prefers_another = view().successor != DiskId() && view().successor != replica.disk_id();
  if (prefers_another && context_.now - had_leader_at_ < context_.settings.follower_timeout()) return;

  if (!lease_) lease_.emplace(context_, [this] { advance(); });
  if (lease_->id() == Etcd::LeaseId()) return;
  const Settings& settings = context_.settings;
  request(transactions::stand_for_leader(view(), {settings.node, replica.disk_id(), settings.address, lease_->id()}));
}

// A node whose disk has failed stands again only when a write has succeeded.
void Node::check_disk() {
  Replica& replica = context_.replica;
  if (!replica.is_idle() || context_.now < next_disk_retry_) return;
  next_disk_retry_ = context_.now + context_.settings.follower_timeout();
  replica.promise(view().cluster, 0, [this] { advance(); });
}

// While etcd is out of reach, a leader that hears a member goes on. One that hears nobody sends its clients away.
void Node::check_leadership() {
  if (!leader_ || !lease_) return;
  if (const auto resignation = leader_->resignation()) return step_down(*resignation);
  if (lease_->is_lost()) return step_down({"its lease has expired"});
  if (lease_->may_have_expired() && leader_->is_isolated()) return step_down({"it reaches neither etcd nor a member"});

  if (broker_ == BrokerStage::stopping_cleanly) {
    const bool is_stuck =
        !leader_->has_enough_copies() || context_.now - handover_started_at_ > 2 * context_.settings.lease;
    if (is_stuck) step_down({"its last commits cannot be replicated", successor_});
  } else if (is_leaving_) {
    if (!leader_->is_serving()) return step_down({"it is stopping"});
    hand_over(leader_->find_successor({}));
  } else if (view().successor != DiskId()) {
    if (leader_->is_serving() && leader_->find_successor(view().successor) != DiskId())
      return hand_over(view().successor);
    request(transactions::name_successor(view(), {}));
  }
}

void Node::hand_over(DiskId successor) {
  if (successor != DiskId()) context_.info("handing over to node '{}'", view().name_of(successor));
  successor_ = successor;
  handover_started_at_ = context_.now;
  broker_ = BrokerStage::stopping_cleanly;
  context_.host.stop_broker(Host::Stop::clean);
  context_.host.on_route_changed();
}

// The key is given up at once, since a broker whose commits are no longer replicated can confirm nothing.
void Node::step_down(const Leader::Resignation& resignation) {
  if (!leader_) return;
  const Leader& leader = *leader_;
  context_.warning("no longer the leader of term {}: {}", leader.term(), resignation.reason);
  successor_ = resignation.successor;
  if (view().term() == leader.term()) request(transactions::resign(view(), successor_));
  const bool has_broker = leader.has_broker();
  leader_.reset();
  lease_.reset();
  if (has_broker) {
    broker_ = BrokerStage::abandoned;
    context_.host.stop_broker(Host::Stop::abandon);
  }
  context_.host.on_route_changed();
}

// A former leader stays until its successor serves, since that may need its copy to make a whole set.
void Node::check_departure() {
  if (leader_ || broker_ != BrokerStage::none_or_running || !on_left_) return;
  const std::optional<ElectedLeader>& elected = view().leader;
  const bool holds_key = elected && elected->disk == context_.replica.disk_id();
  const bool awaits_successor = successor_ != DiskId() && route().kind == Route::Kind::nowhere;
  const bool may_wait = context_.now < leave_by_ && context_.coordinator.failure().empty();
  if (!may_wait || !(holds_key || awaits_successor)) std::exchange(on_left_, nullptr)();
}

void Node::request(Etcd::Transaction transaction) {
  if (std::exchange(is_requesting_, true)) return;
  context_.coordinator.submit(std::move(transaction), [this](Coordinator::Result) {
    is_requesting_ = false;
    advance();
  });
}

Node::Route Node::route() const {
  if (leader_ && leader_->is_serving() && broker_ == BrokerStage::none_or_running) return {Route::Kind::here};
  if (!follower_) return {};
  const std::optional<Report>& report = follower_->report();
  if (report && report->is_serving) return {Route::Kind::relayed, follower_->leader().address};
  return {};
}

Status Node::status() const {
  Status status{.term = view().leader ? view().term() : context_.replica.promised_term(),
                .reaches_etcd = reaches_etcd(),
                .problem = problem()};
  if (leader_) {
    status.role = leader_->is_serving() ? Role::leader : Role::candidate;
    status.report = leader_->report();
  } else if (const std::optional<Report> report = follower_ ? follower_->report() : std::nullopt) {
    status.report = *report;
  } else {
    for (const Registration& node : view().nodes) {
      status.report.nodes.push_back({node.node, node.address, Role::unknown, contains(view().in_sync, node.disk),
                                     context_.last_known_commit(node)});
    }
  }
  if (const auto& elected = view().leader; elected && status.report.is_serving) status.leader = elected->node;

  // This node knows more of itself than the leader or etcd has been told.
  std::vector<NodeStatus>& nodes = status.report.nodes;
  const Settings& settings = context_.settings;
  auto own = std::ranges::lower_bound(nodes, settings.node, {}, &NodeStatus::name);
  if (own == nodes.end() || own->name != settings.node) own = nodes.insert(own, {settings.node, settings.address});
  own->role = status.role;
  if (!status.leader) {
    own->last_commit = context_.replica.log().last();
    own->is_in_sync = contains(view().in_sync, context_.replica.disk_id());
  }
  return status;
}

std::string Node::problem() const {
  if (!context_.coordinator.failure().empty()) return "cannot use etcd: " + context_.coordinator.failure();
  if (const auto& failure = context_.replica.failure()) return *failure;
  if (!context_.coordinator.has_view()) return "etcd has not answered yet";
  if (view().cluster == ClusterId()) {
    if (may_found()) return "the cluster is being founded";
    return fmt::format(
        "etcd has no record of cluster '{}'; check --cluster-name and --cluster-etcd, and if etcd has lost its data or "
        "a backup is being restored, use 'leveretctl cluster force-leader'",
        context_.settings.cluster);
  }
  if (has_etcd_gone_back()) return "etcd's data is older than this node's; use 'leveretctl cluster force-leader'";
  if (!view().leader)
    return fmt::format("no leader is elected; only these may lead: {}", view().names_of(view().in_sync));
  bool has_enough = !leader_ || leader_->has_enough_copies();
  if (follower_) {
    const std::optional<Report>& report = follower_->report();
    if (!report) return follower_->problem();
    has_enough = report->has_enough_copies;
  }
  if (has_enough) return "";
  return route().kind == Route::Kind::nowhere ? "the elected leader cannot serve until more copies are in sync"
                                              : "too few copies are in sync, so publishers are blocked";
}

}  // namespace leveret::cluster
