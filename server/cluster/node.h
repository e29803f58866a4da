#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "server/cluster/context.h"
#include "server/cluster/follower.h"
#include "server/cluster/leader.h"
#include "server/cluster/lease.h"
#include "server/cluster/registrar.h"
#include "server/cluster/status.h"

namespace leveret::cluster {

// One node of a cluster, without its sockets, threads or clock. It reads etcd, and leads, follows or stands for leader
// accordingly. Belongs to the broker thread. No callback that it has given to `etcd` or `disk` may outlive it.
class Node {
 public:
  struct Environment {
    Host& host;
    Etcd& etcd;
    Network& network;
    Disk& disk;
  };

  // Where this node's clients are served.
  struct Route {
    enum class Kind : std::uint8_t { nowhere, here, relayed };

    Kind kind = Kind::nowhere;
    std::string address;  // The leader's, if clients are relayed.
  };

  // `disk_id` and `stored` have been read without opening the database.
  Node(const Settings& settings, const Environment& environment, DiskId disk_id, const StoredState& stored);

  [[nodiscard]] Context& context() { return context_; }
  [[nodiscard]] Route route() const;
  [[nodiscard]] Status status() const;

  // Call this once to start, and then after each tick_interval.
  void tick();
  void on_etcd_changed() { context_.coordinator.refresh(); }
  // Takes a link that a follower has opened.
  void accept(std::unique_ptr<Link> link);
  // Takes the broker's next commit, which may be empty. Host::on_commit_safe() follows, unless the term ends first.
  void replicate(const storage::Commit& commit);
  void on_broker_stopped();
  // Hands over if this node leads. When `on_left` is called there is no broker, and the program may end.
  void leave(std::function<void()> on_left);

 private:
  enum class BrokerStage : std::uint8_t { none_or_running, stopping_cleanly, abandoned };

  [[nodiscard]] const View& view() const { return context_.view(); }
  [[nodiscard]] bool reaches_etcd() const {
    return context_.coordinator.has_view() && context_.coordinator.failure().empty();
  }
  [[nodiscard]] bool belongs_to_cluster() const;
  [[nodiscard]] bool may_found() const;
  [[nodiscard]] bool has_etcd_gone_back() const;
  [[nodiscard]] std::string problem() const;

  void on_etcd_answer();
  void advance();
  void end_stale_roles();
  void take_role();
  void found_cluster();
  void stand();
  void check_leadership();
  void hand_over(DiskId successor);
  void step_down(const Leader::Resignation& resignation);
  void check_disk();
  void check_departure();
  // Submits the transaction unless one that was submitted this way is still running.
  void request(Etcd::Transaction transaction);

  Context context_;
  Registrar registrar_{context_};
  std::optional<Lease> lease_;
  std::optional<Leader> leader_;
  std::optional<Follower> follower_;
  BrokerStage broker_ = BrokerStage::none_or_running;
  DiskId successor_{};
  bool is_requesting_ = false;
  bool has_refused_ = false;
  std::string logged_problem_;
  Milliseconds had_leader_at_{};
  Milliseconds saw_no_cluster_at_{};  // Since when etcd has answered without a record of the cluster.
  Milliseconds handover_started_at_{};
  Milliseconds next_disk_retry_{};
  bool is_leaving_ = false;
  Milliseconds leave_by_{};
  std::function<void()> on_left_;
};

}  // namespace leveret::cluster
