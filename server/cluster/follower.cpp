#include "server/cluster/follower.h"

#include <algorithm>

#include "storage/error.h"

namespace leveret::cluster {
namespace {

// Returns the commit's entry in the key log, or nullopt if its last change is not one. Requires a change.
std::optional<KeyLog::Entry> entry_of(const storage::Commit& commit) {
  const storage::Commit::Change& last = commit.changes.back();
  if (!last.value) return std::nullopt;
  try {
    KeyLog::Entry entry = KeyLog::Entry::decode(last.value->bytes);
    if (last.key != KeyLog::key_for(entry.header.index)) return std::nullopt;
    return entry;
  } catch (const storage::Error&) {
    return std::nullopt;
  }
}

}  // namespace

Follower::Follower(Context& context, ElectedLeader leader)
    : context_(context),
      cluster_(context.view().cluster),
      term_(context.view().term()),
      leader_(std::move(leader)),
      heard_at_(context.now) {
  context_.info("following node '{}' at {} in term {}", leader_.node, leader_.address, term_);
  connect();
}

void Follower::tick() {
  if (link_ && std::exchange(bytes_received_, link_->bytes_received()) != link_->bytes_received()) {
    heard_at_ = context_.now;
  }
  if (link_ && context_.replica.failure()) disconnect("this node's disk has failed");
  if (link_ && context_.now - std::max(heard_at_, connected_at_) > context_.settings.lease) disconnect("it is silent");
  if (is_cut_off() && !has_closed_relays_) context_.host.close_relays();
  has_closed_relays_ = is_cut_off();
  if (!link_ && context_.now >= retry_at_ && context_.replica.is_idle()) connect();
}

// The promise comes after every earlier write, so the Hello tells exactly what is on the disk, and no answer that was
// meant for an earlier link can be sent on this one.
void Follower::connect() {
  retry_at_ = context_.now + (context_.replica.failure() ? context_.settings.follower_timeout() : retry_delay_);
  retry_delay_ = std::min(2 * retry_delay_, context_.settings.heartbeat_interval());
  context_.replica.promise(cluster_, term_, lifetime_.guard([this] {
    link_ = context_.network.connect(leader_.address);
    connected_at_ = context_.now;
    bytes_received_ = 0;
    link_->start({[this](Message message) { handle(std::move(message)); },
                  [this](const std::string& cause) { disconnect(cause); }});
    answer(Hello{term_, context_.replica.disk_id(), context_.settings.node, context_.replica.log().recent()});
  }));
}

void Follower::handle(Message message) {
  heard_at_ = context_.now;
  if (auto* next = std::get_if<Append>(&message)) {
    append(std::move(*next));
  } else if (auto* piece = std::get_if<Piece>(&message)) {
    apply(std::move(*piece));
  } else if (auto* heartbeat = std::get_if<Heartbeat>(&message)) {
    take(std::move(heartbeat->report));
  } else if (const auto* refusal = std::get_if<Refusal>(&message)) {
    disconnect("it refuses, since " + refusal->reason);
  } else {
    disconnect("it sent a message out of turn");
  }
}

void Follower::append(Append append) {
  const AppendAck ack{append.round};
  if (append.commit.changes.empty()) return answer(ack);
  Replica& replica = context_.replica;
  std::optional<KeyLog::Entry> entry = entry_of(append.commit);
  if (!entry) return disconnect("it sent a malformed commit");
  if (entry->header.index != replica.log().last().index + 1) return disconnect("it sent a commit out of turn");
  replica.append(std::move(*entry), std::move(append.commit), lifetime_.guard([this, ack] { answer(ack); }));
  replica.log().trim(append.keep_from, context_.settings.key_log_bytes);
}

void Follower::apply(Piece piece) {
  const bool is_last = piece.is_last;
  context_.replica.apply(std::move(piece), lifetime_.guard([this, is_last] {
    context_.has_caught_up |= is_last;
    answer(PieceAck());
  }));
}

void Follower::take(Report report) {
  context_.reported_commits.clear();
  for (const NodeStatus& node : report.nodes) {
    if (const Registration* known = context_.view().find(node.name))
      context_.reported_commits[known->disk] = node.last_commit;
  }
  const bool was_serving = report_ && report_->is_serving;
  const bool is_serving = report.is_serving;
  report_ = std::move(report);
  problem_.clear();
  retry_delay_ = tick_interval;
  answer(HeartbeatAck());
  if (is_serving != was_serving) context_.host.on_route_changed();
}

void Follower::answer(const Message& message) {
  if (link_) link_->send(encode(message));
}

void Follower::disconnect(const std::string& cause) {
  const std::string problem =
      fmt::format("no link to the leader, '{}' at {}: {}", leader_.node, leader_.address, cause);
  if (problem != std::exchange(problem_, problem)) context_.warning("{}", problem);
  report_.reset();
  link_.reset();
  context_.host.on_route_changed();
}

}  // namespace leveret::cluster
