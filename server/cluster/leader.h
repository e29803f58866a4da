#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>

#include "server/base/lifetime.h"
#include "server/cluster/context.h"
#include "server/cluster/follower_link.h"
#include "server/cluster/in_sync_set.h"
#include "server/cluster/round.h"

namespace leveret::cluster {

// One term as leader. It sends each of the broker's commits to the followers while writing it, and reports the commit
// safe once every disk that could succeed this one has it.
class Leader {
 public:
  struct Resignation {
    std::string reason;
    DiskId successor{};
  };

  // Requires that the view names this node as leader. It stores the term, and then has the host start a broker.
  Leader(Context& context, Etcd::LeaseId lease);

  [[nodiscard]] Term term() const { return term_; }
  [[nodiscard]] bool has_broker() const { return has_broker_; }
  // True once the in-sync set holds the broker's first commit, which leases the ids and revisions that clients will
  // see.
  [[nodiscard]] bool is_serving() const { return is_serving_; }
  [[nodiscard]] bool has_enough_copies() const { return has_enough_copies_; }
  // Whether the set has other members, and none of them has been heard from lately.
  [[nodiscard]] bool is_isolated() const;
  // Returns a member that could take over at once: `wanted`, or any if that is zero. Returns zero if there is none.
  [[nodiscard]] DiskId find_successor(DiskId wanted) const;
  // Returns why another member should lead, if one should.
  [[nodiscard]] std::optional<Resignation> resignation() const;
  [[nodiscard]] Report report() const;

  void accept(std::unique_ptr<Link> link);
  // Requires that the previous commit has been reported safe.
  void replicate(const storage::Commit& commit);
  void on_view();
  void tick();

 private:
  [[nodiscard]] DiskId own_disk() const { return context_.replica.disk_id(); }
  [[nodiscard]] const FollowerLink* link_to(DiskId disk) const;
  [[nodiscard]] bool is_late(DiskId member) const;
  [[nodiscard]] CommitHeader last_commit_of(const Registration& node) const;
  [[nodiscard]] std::uint64_t oldest_index_needed() const;
  [[nodiscard]] DiskId find_cut_off_member() const;

  void advance();
  void admit(FollowerLink& follower);
  void adjust_set();
  void drop_late_members(DiskSet& wanted);
  void check_copies();
  void finish_round();
  void send_heartbeats();

  Context& context_;
  Term term_;
  InSyncSet set_;
  Round round_;
  std::list<FollowerLink> followers_;
  std::map<DiskId, CommitHeader> last_commits_;  // Of each disk that has followed in this term.
  CommitHeader elected_with_;
  std::optional<Resignation> resignation_;
  bool has_broker_ = false;
  bool is_serving_ = false;
  bool has_enough_copies_ = true;
  Milliseconds started_at_;
  Milliseconds all_on_time_at_;  // When no member was last late.
  Milliseconds next_heartbeat_{};
  Lifetime lifetime_;
};

}  // namespace leveret::cluster
