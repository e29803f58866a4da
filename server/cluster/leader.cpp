#include "server/cluster/leader.h"

#include <algorithm>
#include <cassert>
#include <fmt/format.h>
#include <functional>

namespace leveret::cluster {
namespace {

using Stage = FollowerLink::Stage;

// Returns the last commit that a client can have waited for. A term's first commit is not one, and is passed over so
// that two nodes which are elected in turn do not each find the other ahead.
CommitHeader last_client_commit(const std::vector<KeyLog::Entry>& recent) {
  for (std::size_t count = recent.size(); count > 1; --count) {
    if (recent[count - 2].header.term == recent[count - 1].header.term) return recent[count - 1].header;
  }
  return {};
}

}  // namespace

Leader::Leader(Context& context, Etcd::LeaseId lease)
    : context_(context),
      term_(context.view().term()),
      set_(context, term_),
      started_at_(context.now),
      all_on_time_at_(context.now) {
  context.replica.promise(context.view().cluster, term_, lifetime_.guard([this, lease] {
    elected_with_ = last_client_commit(context_.replica.log().recent());
    started_at_ = context_.now;
    has_broker_ = true;
    context_.host.start_broker(lease);
  }));
}

void Leader::accept(std::unique_ptr<Link> link) {
  followers_.emplace_back(context_, round_, std::move(link), [this] { advance(); });
}

// Spilled messages are written here, and go nowhere else.
void Leader::replicate(const storage::Commit& commit) {
  assert(has_broker_ && !round_.is_open);
  Replica& replica = context_.replica;
  round_ = {.number = round_.number + 1, .is_open = true, .opened_at = context_.now};
  Append append{round_.number, oldest_index_needed()};
  storage::Commit local;
  CommitHeader header = replica.log().last();
  for (const storage::Commit::Change& change : commit.changes) {
    if (storage::is_spilled(change.key.space)) local.changes.push_back(change);
    if (!is_replicated(change.key.space)) continue;
    append.commit.changes.push_back(change);
    header.total_bytes += storage::Key::encoded_size + (change.value ? change.value->bytes.size() : 0);
  }

  if (commit.changes.empty()) {
    round_.written_at = context_.now;
  } else {
    header.term = term_;
    ++header.index;
    header.made_at = to_stored(context_.host.wall_clock()) / 1000;
    KeyLog::Entry entry = KeyLog::Entry::of(header, append.commit);
    append.commit.changes.push_back({KeyLog::key_for(header.index), entry.record});
    std::ranges::copy(append.commit.changes, std::back_inserter(local.changes));
    replica.append(std::move(entry), std::move(local), lifetime_.guard([this] {
      round_.written_at = context_.now;
      finish_round();
    }));
    replica.log().trim(append.keep_from, context_.settings.key_log_bytes);
  }
  round_.last_commit = header;
  round_.frame = encode(std::move(append));
  advance();
}

void Leader::on_view() {
  const DiskSet before = set_.members();
  set_.on_view();
  if (set_.members() != before) context_.info("the in-sync set is now: {}", context_.view().names_of(set_.members()));
  advance();
  send_heartbeats();
}

void Leader::tick() {
  for (FollowerLink& follower : followers_) follower.tick();
  advance();
  if (context_.now >= next_heartbeat_) send_heartbeats();
  followers_.remove_if([](const FollowerLink& follower) { return follower.stage() == Stage::closed; });
}

// A follower that is not needed must first show that it can keep pace. So a slow one costs publishers one pause, and
// not one for each time that it comes back.
void Leader::advance() {
  if (round_.number == 0) return;
  for (FollowerLink& follower : followers_) {
    if (follower.stage() == Stage::greeted) admit(follower);
    if (follower.stage() == Stage::behind) {
      follower.catch_up(contains(set_.awaited(), follower.disk()) || follower.has_kept_pace() || !has_enough_copies_);
    }
    follower.send_round();
    if (follower.is_admitted()) last_commits_[follower.disk()] = follower.last_commit();
  }
  adjust_set();
  check_copies();
  finish_round();
}

void Leader::admit(FollowerLink& follower) {
  const Hello& hello = follower.hello();
  if (hello.term != term_) return follower.refuse(fmt::format("it leads term {}, not term {}", term_, hello.term));
  const auto clashes_with = [&](const std::string& node, DiskId disk) {
    if (node == hello.node) return follower.refuse("another node is running under this node's name");
    if (disk == hello.disk) follower.refuse(fmt::format("this data directory is a copy of that of node '{}'", node));
  };
  clashes_with(context_.settings.node, own_disk());
  for (FollowerLink& other : followers_) {
    if (follower.stage() == Stage::refused) return;
    if (!other.is_admitted() || (other.hello().node != hello.node && other.disk() != hello.disk)) continue;
    if (other.is_silent() || (other.hello().node == hello.node && other.disk() == hello.disk)) {
      other.close("it has connected again");
    } else {
      clashes_with(other.hello().node, other.disk());
    }
  }
  if (follower.stage() == Stage::refused) return;

  // A longer tail is unconfirmed, unless this disk lost commits while its node was down, which a torn write can hide.
  if (!is_serving_ && !context_.has_caught_up && contains(set_.members(), hello.disk) &&
      elected_with_.precedes(last_client_commit(hello.recent))) {
    resignation_ = {fmt::format("node '{}' has later commits", hello.node), hello.disk};
    return follower.refuse("it is stepping down");
  }
  context_.info("node '{}' follows, from commit {}", hello.node, follower.last_commit().index);
  follower.admit();
  follower.send_heartbeat(encode(Heartbeat{report()}));
}

// A follower is added only once it is live, and so has been awaited since before its last transfer began.
void Leader::adjust_set() {
  for (FollowerLink& follower : followers_) {
    if (!follower.is_admitted() || contains(set_.awaited(), follower.disk())) continue;
    if (follower.is_awaited() ? follower.is_late() : follower.is_silent()) follower.close("it is too slow");
  }
  if (set_.is_changing() || resignation_) return;

  DiskSet wanted = set_.members();
  for (const FollowerLink& follower : followers_) {
    if (follower.stage() == Stage::live && !contains(wanted, follower.disk())) wanted.push_back(follower.disk());
  }
  drop_late_members(wanted);
  if (wanted != set_.members()) set_.propose(wanted);
}

// Nothing is confirmed while any late member stays. So all go or none does, which leaves the most nodes able to lead.
void Leader::drop_late_members(DiskSet& wanted) {
  const auto is_dropped = [&](DiskId disk) { return contains(set_.members(), disk) && is_late(disk); };
  const auto staying = static_cast<std::size_t>(std::ranges::count_if(wanted, std::not_fn(is_dropped)));
  if (staying < context_.settings.min_copies) return;
  std::erase_if(wanted, is_dropped);
  for (FollowerLink& follower : followers_) {
    if (follower.is_admitted() && is_dropped(follower.disk())) follower.close("it is too slow");
  }
}

// A late member that need not stay is soon removed, unless etcd cannot be reached.
void Leader::check_copies() {
  const DiskSet& members = set_.members();
  const auto late =
      static_cast<std::size_t>(std::ranges::count_if(members, [&](DiskId disk) { return is_late(disk); }));
  if (late == 0) all_on_time_at_ = context_.now;
  const bool has_enough = members.size() - late >= context_.settings.min_copies &&
                          context_.now - all_on_time_at_ <= context_.settings.follower_timeout();
  if (has_enough == std::exchange(has_enough_copies_, has_enough)) return;
  if (has_enough) {
    context_.info("enough copies are in sync, and publishers resume");
  } else {
    context_.warning("publishers are blocked: of {} in the in-sync set, {} answer, and --cluster-min-copies is {}",
                     members.size(), members.size() - late, context_.settings.min_copies);
  }
  context_.host.set_enough_copies(has_enough);
  send_heartbeats();
}

// No client waits for the first round, so a set that is too small may finish it, and consumers are served meanwhile.
void Leader::finish_round() {
  if (!round_.is_open || !round_.written_at || resignation_) return;
  if (is_serving_ && set_.members().size() < context_.settings.min_copies) return;
  for (const DiskId disk : set_.awaited()) {
    if (disk != own_disk() && (link_to(disk) == nullptr || !link_to(disk)->has_acknowledged_round())) return;
  }
  for (const FollowerLink& follower : followers_) {
    if (follower.is_awaited() && !follower.has_acknowledged_round()) return;
  }
  round_.is_open = false;
  round_.frame = {};
  context_.host.on_commit_safe();
  if (std::exchange(is_serving_, true)) return;
  context_.info("serving as the leader of term {}", term_);
  context_.host.on_route_changed();
  send_heartbeats();
}

void Leader::send_heartbeats() {
  next_heartbeat_ = context_.now + context_.settings.heartbeat_interval();
  const Frame heartbeat = encode(Heartbeat{report()});
  for (FollowerLink& follower : followers_) follower.send_heartbeat(heartbeat);
}

const FollowerLink* Leader::link_to(DiskId disk) const {
  const auto found = std::ranges::find_if(
      followers_, [&](const FollowerLink& follower) { return follower.is_admitted() && follower.disk() == disk; });
  return found != followers_.end() ? &*found : nullptr;
}

// At the start of a term, members have a moment to connect. One whose link has closed gets none.
bool Leader::is_late(DiskId member) const {
  if (member == own_disk()) return false;
  if (const FollowerLink* follower = link_to(member)) return follower->is_late();
  return last_commits_.contains(member) || context_.now - started_at_ > context_.settings.heartbeat_interval();
}

bool Leader::is_isolated() const {
  return set_.members().size() > 1 && std::ranges::all_of(set_.members(), [&](DiskId member) {
           return link_to(member) == nullptr || link_to(member)->is_silent();
         });
}

DiskId Leader::find_successor(DiskId wanted) const {
  for (const DiskId member : set_.members()) {
    const FollowerLink* follower = link_to(member);
    if (follower == nullptr || follower->stage() != Stage::live || follower->is_late()) continue;
    if (wanted == DiskId() || wanted == member) return member;
  }
  return {};
}

// Returns a member that could make a whole set with the other nodes that reach etcd and not this leader.
DiskId Leader::find_cut_off_member() const {
  std::size_t cut_off = 0;
  DiskId member{};
  for (const Registration& node : context_.view().nodes) {
    if (node.cut_off_in != term_) continue;
    ++cut_off;
    if (contains(set_.members(), node.disk)) member = node.disk;
  }
  return cut_off >= context_.settings.min_copies ? member : DiskId();
}

std::optional<Leader::Resignation> Leader::resignation() const {
  if (resignation_) return resignation_;
  if (const auto& failure = context_.replica.failure()) return Resignation{*failure, find_successor({})};
  const Milliseconds timeout = round_.extend(context_.settings.disk_timeout());
  const bool is_stuck = has_broker_ ? round_.is_open && !round_.written_at && context_.now - round_.opened_at > timeout
                                    : context_.now - started_at_ > timeout;
  if (is_stuck && set_.members().size() > 1) return Resignation{"its disk is stuck", find_successor({})};
  if (const DiskId member = find_cut_off_member(); member != DiskId() && !has_enough_copies_ && is_isolated()) {
    return Resignation{"its followers cannot reach it", member};
  }
  return std::nullopt;
}

CommitHeader Leader::last_commit_of(const Registration& node) const {
  if (node.disk == own_disk()) return context_.replica.log().last();
  const auto known = last_commits_.find(node.disk);
  return known != last_commits_.end() ? known->second : node.last_commit;
}

std::uint64_t Leader::oldest_index_needed() const {
  std::uint64_t oldest = context_.replica.log().last().index;
  for (const Registration& node : context_.view().nodes) oldest = std::min(oldest, last_commit_of(node).index);
  for (const FollowerLink& follower : followers_) {
    if (follower.is_admitted()) oldest = std::min(oldest, follower.last_commit().index);
  }
  return oldest;
}

Report Leader::report() const {
  Report report{is_serving_, has_enough_copies_};
  for (const Registration& node : context_.view().nodes) {
    const FollowerLink* follower = link_to(node.disk);
    Role role = follower != nullptr && !follower->is_silent() ? Role::follower : Role::unreachable;
    if (node.disk == own_disk()) role = is_serving_ ? Role::leader : Role::candidate;
    const bool is_known = node.disk == own_disk() || last_commits_.contains(node.disk);
    report.nodes.push_back({node.node, node.address, role, contains(set_.members(), node.disk),
                            is_known ? last_commit_of(node) : context_.last_known_commit(node)});
  }
  return report;
}

}  // namespace leveret::cluster
