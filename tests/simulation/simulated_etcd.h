#pragma once

#include <list>
#include <map>

#include "server/cluster/view.h"
#include "tests/simulation/process.h"

namespace leveret::simulation {

// A linearizable store with revisions and leases, behind a network that loses and delays calls and answers.
class SimulatedEtcd {
 public:
  using Etcd = cluster::Etcd;

  class Client final : public Etcd {
   public:
    Client(SimulatedEtcd& server, Process process) : server_(server), process_(std::move(process)) {}

    void execute(const Transaction& transaction, Callback<Outcome> done) override;
    void grant_lease(std::chrono::seconds time, Callback<LeaseId> done) override;
    void renew_lease(LeaseId lease, Callback<bool> done) override;

   private:
    // Returns false if `apply` will never be called.
    template <typename T>
    bool call(bool is_write, std::function<std::optional<T>()> apply, Callback<T> done);

    SimulatedEtcd& server_;
    Process process_;
  };

  // As it is constructed, this is an etcd that has never been used.
  struct Backup {
    Etcd::Revision revision = 1;
    std::map<std::string, Etcd::Entry> entries;
    cluster::View view;
  };

  // `on_write_sent` is called when a node sends a transaction that could change the leader or the in-sync set.
  SimulatedEtcd(World& world, std::function<void()> on_change, std::function<void()> on_write_sent);

  [[nodiscard]] const cluster::View& view() const { return view_; }
  // Returns the in-sync set, and each one that a transaction still on its way could put in its place.
  [[nodiscard]] std::vector<cluster::DiskSet> possible_sets() const;
  [[nodiscard]] bool is_reachable_from(std::size_t machine) {
    return !world_.has_faults() || world_.now() >= cut_until_[machine];
  }

  void cut_off(std::size_t machine, Milliseconds time) { cut_until_[machine] = world_.now() + time; }
  void expire_leader_lease();
  [[nodiscard]] Backup back_up() const { return {revision_, entries_, view_}; }
  void restore(const Backup& backup);

 private:
  struct Lease {
    Milliseconds time;
    Milliseconds expires_at;
  };

  [[nodiscard]] std::optional<Etcd::Outcome> apply(const Etcd::Transaction& transaction);
  [[nodiscard]] bool holds(const Etcd::Transaction::Condition& condition) const;
  [[nodiscard]] Etcd::Outcome read() const;
  void watch_lease(Etcd::LeaseId lease);
  void expire(Etcd::LeaseId lease);
  void finish_change();

  World& world_;
  std::function<void()> on_change_;
  std::function<void()> on_write_sent_;
  unsigned read_failures_;  // Both are per thousand calls.
  unsigned write_failures_;
  Milliseconds latency_;
  Etcd::Revision revision_ = 1;
  std::map<std::string, Etcd::Entry> entries_;
  std::map<Etcd::LeaseId, Lease> leases_;
  std::int64_t leases_granted_ = 0;
  std::list<Etcd::Transaction> in_flight_;
  std::map<std::size_t, Milliseconds> cut_until_;
  cluster::View view_;
};

}  // namespace leveret::simulation
