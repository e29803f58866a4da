#pragma once

#include <deque>
#include <map>
#include <set>

#include "server/cluster/view.h"
#include "tests/simulation/simulated_disk.h"

namespace leveret::simulation {

// Numbers a state of the toy broker's records. Each change that any broker makes gets the next number.
using Version = std::size_t;
using Records = std::map<storage::Key, std::string>;

inline constexpr storage::Space toy_space = storage::Space::queue;
inline constexpr storage::Key version_key{toy_space};

[[nodiscard]] Records read_records(storage::Database& database, const storage::KeyRange& range);

// Sees everything, and holds the cluster to its promises. Versions form a tree, which branches where a leader's last
// changes were lost. Clients' answers are linearizable if the versions that they show lie on one path, and none is
// older than an answer that was given before its request was sent.
class Checker {
 public:
  // What was already known when a client sent a request.
  struct Request {
    Version answered = 0;
    cluster::Term serving = 0;
  };

  Checker(World& world, std::size_t min_copies) : world_(world), min_copies_(min_copies) {}

  // A wiped volume is kept as it was, since it counted as a copy until then.
  [[nodiscard]] Volume& add_volume();
  [[nodiscard]] Request new_request() const { return {answered_, serving_}; }
  [[nodiscard]] Version answered() const { return answered_; }
  [[nodiscard]] static Version version_of(Volume& volume);

  // Stores the new version's number in `records`.
  [[nodiscard]] Version add_version(Version parent, Records& records);
  void on_etcd_change(const cluster::View& view);
  // The next change of the set is an operator's, and so is not bound by the minimum of copies.
  void expect_forced_set() { is_set_forced_ = true; }
  // The disk has lost a write that it had synced, so it may lack what was confirmed before now.
  void expect_loss_on(const Volume& volume) { damage_ = {volume.id, answered_}; }
  void on_disk_job(Volume& volume);
  void on_broker_start(Volume& volume, cluster::Term term);
  void on_serving(cluster::Term term);
  void on_shown(cluster::Term term, storage::Id id, std::uint64_t revision);
  void on_answer(const Request& request, cluster::Term term, Version seen);
  void on_counter_set(std::uint64_t value);

 private:
  struct State {
    Version parent = 0;
    std::size_t digest = 0;
  };
  struct Range {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
  };

  [[nodiscard]] bool includes(Version later, Version earlier) const;
  [[nodiscard]] Volume& volume(cluster::DiskId id) { return volumes_.at(static_cast<std::size_t>(id) - 1); }
  void check_members();
  void check_rising(std::map<cluster::Term, Range>& shown, cluster::Term term, std::uint64_t number, const char* what);

  World& world_;
  std::size_t min_copies_;
  std::deque<Volume> volumes_;
  std::map<cluster::DiskId, Version> stored_;
  std::vector<State> states_{1};
  Version answered_ = 0;  // The newest version that an answer has shown.
  cluster::Term serving_ = 0;
  cluster::DiskSet members_;
  bool is_set_forced_ = false;
  std::pair<cluster::DiskId, Version> damage_;
  std::set<cluster::Term> terms_;
  std::set<std::uint64_t> counter_values_;
  std::map<cluster::Term, Range> ids_;
  std::map<cluster::Term, Range> revisions_;
};

}  // namespace leveret::simulation
