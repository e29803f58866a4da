#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/cluster/ids.h"

namespace leveret::cluster {

enum class Role : std::uint8_t {
  leader,
  follower,
  candidate,    // It has been elected, and does not serve yet.
  unreachable,  // The leader does not hear from it.
  unknown,      // There is no leader to ask.
};

[[nodiscard]] constexpr std::string_view name_of(Role role) {
  switch (role) {
    case Role::leader: return "leader";
    case Role::follower: return "follower";
    case Role::candidate: return "candidate";
    case Role::unreachable: return "unreachable";
    default: return "unknown";
  }
}

struct NodeStatus {
  std::string name;
  std::string address;
  Role role = Role::unknown;
  bool is_in_sync = false;
  CommitHeader last_commit;
};

// What the leader tells its followers about the cluster.
struct Report {
  bool is_serving = false;
  bool has_enough_copies = true;
  std::vector<NodeStatus> nodes;  // Sorted by name.
};

// The cluster, as one node sees it.
struct Status {
  Role role = Role::follower;
  std::optional<std::string> leader;  // Nullopt unless one is serving.
  Term term = 0;
  bool reaches_etcd = false;
  std::string problem;  // A sentence for the operator, or empty.
  Report report;

  // Returns the size of the commits that the node lacks, compared with the node that has the most.
  [[nodiscard]] std::uint64_t lag_bytes(const NodeStatus& node) const {
    const CommitHeader* newest = &node.last_commit;
    for (const NodeStatus& other : report.nodes) {
      if (newest->precedes(other.last_commit)) newest = &other.last_commit;
    }
    return newest->total_bytes - std::min(newest->total_bytes, node.last_commit.total_bytes);
  }
};

}  // namespace leveret::cluster
