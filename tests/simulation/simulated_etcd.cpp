#include "tests/simulation/simulated_etcd.h"

#include "server/cluster/transactions.h"

namespace leveret::simulation {

template <typename T>
bool SimulatedEtcd::Client::call(bool is_write, std::function<std::optional<T>()> apply, Callback<T> done) {
  World& world = server_.world_;
  const bool is_reachable = server_.is_reachable_from(process_.machine());
  const unsigned rate = is_write ? server_.write_failures_ : server_.read_failures_;
  if (!is_reachable || world.fault(rate)) {
    const Milliseconds timeout = world.one_of({5ms, 100ms, 1000ms});
    process_.after(timeout, [done] { done({std::nullopt, "no answer"}); });
    if (world.chance(is_reachable ? 300 : 800)) return false;
    const bool is_late = world.chance(600);
    if (is_write) {
      world.count(is_late ? "etcd writes that failed and arrived later" : "etcd writes whose answer was lost");
    }
    world.after(is_late ? timeout + world.up_to(world.one_of({300ms, 5000ms})) : 1ms, [apply] { apply(); });
    return true;
  }
  const auto delay = [&] { return 1ms + world.up_to(world.fault(rate) ? 1500ms : server_.latency_); };
  const Milliseconds there = delay();
  world.after(there, [process = process_, back = delay(), apply = std::move(apply), done = std::move(done)] {
    process.after(back, [value = apply(), done] { done({value, value ? "" : "requested lease not found"}); });
  });
  return true;
}

void SimulatedEtcd::Client::execute(const Transaction& transaction, Callback<Outcome> done) {
  const auto sent = server_.in_flight_.insert(server_.in_flight_.end(), transaction);
  const auto apply = [&server = server_, sent] {
    const Transaction arrived = std::move(*sent);
    server.in_flight_.erase(sent);
    return server.apply(arrived);
  };
  const bool is_write = !transaction.puts.empty() || !transaction.erasures.empty();
  if (!call<Outcome>(is_write, apply, std::move(done))) server_.in_flight_.erase(sent);
  if (std::ranges::any_of(transaction.puts, [](const auto& put) { return !put.key.starts_with("nodes/"); })) {
    server_.on_write_sent_();
  }
}

void SimulatedEtcd::Client::grant_lease(std::chrono::seconds time, Callback<LeaseId> done) {
  const auto apply = [&server = server_, time] {
    const LeaseId lease{++server.leases_granted_};
    server.leases_[lease] = {time, server.world_.now() + time};
    server.watch_lease(lease);
    return lease;
  };
  call<LeaseId>(false, apply, std::move(done));
}

void SimulatedEtcd::Client::renew_lease(LeaseId lease, Callback<bool> done) {
  const auto apply = [&server = server_, lease] {
    const auto found = server.leases_.find(lease);
    if (found == server.leases_.end()) return false;
    found->second.expires_at = server.world_.now() + found->second.time;
    return true;
  };
  call<bool>(false, apply, std::move(done));
}

SimulatedEtcd::SimulatedEtcd(World& world, std::function<void()> on_change, std::function<void()> on_write_sent)
    : world_(world),
      on_change_(std::move(on_change)),
      on_write_sent_(std::move(on_write_sent)),
      read_failures_(world.one_of({0U, 20U, 150U})),
      write_failures_(world.one_of({0U, 100U, 400U})),
      latency_(world.one_of({2ms, 10ms, 60ms})) {}

std::vector<cluster::DiskSet> SimulatedEtcd::possible_sets() const {
  std::vector<cluster::DiskSet> sets{view_.in_sync};
  for (const Etcd::Transaction& transaction : in_flight_) {
    for (const auto& put : transaction.puts) {
      if (put.key == "in-sync") sets.push_back(cluster::read_view({.entries = {{put.key, put.value}}}).in_sync);
    }
  }
  return sets;
}

void SimulatedEtcd::expire_leader_lease() {
  if (view_.leader) expire(view_.leader->lease);
}

// Like the real etcd, this one gives a restored lease its time again.
void SimulatedEtcd::restore(const Backup& backup) {
  revision_ = backup.revision;
  entries_ = backup.entries;
  leases_.clear();
  view_ = cluster::read_view(read());
  if (view_.leader) {
    leases_[view_.leader->lease] = {2s, world_.now() + 2s};
    watch_lease(view_.leader->lease);
  }
  on_change_();
}

std::optional<cluster::Etcd::Outcome> SimulatedEtcd::apply(const Etcd::Transaction& transaction) {
  if (!std::ranges::all_of(transaction.conditions, [&](const auto& condition) { return holds(condition); })) {
    return read();
  }
  for (const auto& put : transaction.puts) {
    if (put.lease != Etcd::LeaseId() && !leases_.contains(put.lease)) return std::nullopt;
  }
  bool has_changed = !transaction.puts.empty();
  for (const auto& [key, value, lease] : transaction.puts) {
    Etcd::Entry& entry = entries_[key];
    entry = {key, value, entry.created != 0 ? entry.created : revision_ + 1, revision_ + 1, lease};
    world_.trace("etcd: revision {} puts {} = {}", entry.modified, key, value);
  }
  for (const std::string& key : transaction.erasures) {
    if (entries_.erase(key) == 0) continue;
    has_changed = true;
    world_.trace("etcd: deletes {}", key);
  }
  if (has_changed) finish_change();
  Etcd::Outcome outcome = read();
  outcome.was_applied = true;
  return outcome;
}

bool SimulatedEtcd::holds(const Etcd::Transaction::Condition& condition) const {
  const auto found = entries_.find(condition.key);
  if (found == entries_.end()) return condition.equals == 0;
  const bool is_created = condition.field == Etcd::Transaction::Condition::Field::created;
  return condition.equals == (is_created ? found->second.created : found->second.modified);
}

cluster::Etcd::Outcome SimulatedEtcd::read() const {
  Etcd::Outcome outcome{.revision = revision_};
  outcome.entries.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) outcome.entries.push_back(entry);
  return outcome;
}

// Like the real etcd, this one notices an expiry up to half a second late.
void SimulatedEtcd::watch_lease(Etcd::LeaseId lease) {
  const auto found = leases_.find(lease);
  if (found == leases_.end()) return;
  if (found->second.expires_at <= world_.now()) return expire(lease);
  world_.after(found->second.expires_at - world_.now() + world_.up_to(500ms), [this, lease] { watch_lease(lease); });
}

void SimulatedEtcd::expire(Etcd::LeaseId lease) {
  leases_.erase(lease);
  if (std::erase_if(entries_, [&](const auto& entry) { return entry.second.lease == lease; }) == 0) return;
  world_.trace("etcd: the leader's lease expires");
  finish_change();
}

void SimulatedEtcd::finish_change() {
  ++revision_;
  view_ = cluster::read_view(read());
  on_change_();
}

}  // namespace leveret::simulation
