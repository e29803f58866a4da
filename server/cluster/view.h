#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "server/cluster/etcd.h"
#include "server/cluster/ids.h"

namespace leveret::cluster {

using DiskSet = std::vector<DiskId>;

[[nodiscard]] inline bool contains(const DiskSet& set, DiskId disk) { return std::ranges::count(set, disk) > 0; }

// What a node has recorded about itself. Only a node that has no leader keeps the last four fields up to date.
struct Registration {
  std::string node;
  DiskId disk{};
  std::string address;
  ClusterId cluster{};
  Term promised_term = 0;
  CommitHeader last_commit;
  Term cut_off_in = 0;  // The term whose leader the node cannot reach, or zero.

  bool operator==(const Registration&) const = default;
};

struct ElectedLeader {
  std::string node;
  DiskId disk{};
  std::string address;
  Etcd::LeaseId lease{};
  Etcd::Revision elected_at = 0;
};

// What etcd held about the cluster at one revision.
struct View {
  Etcd::Revision revision = 0;
  ClusterId cluster{};  // None until the cluster is founded, or after etcd has lost its data.
  Term term_base = 0;   // Keeps terms rising when etcd's revisions have started again.
  std::optional<ElectedLeader> leader;
  DiskSet in_sync;
  Etcd::Revision in_sync_changed_at = 0;
  DiskId successor{};               // The member that should lead next, if a handover has been asked for.
  std::vector<Registration> nodes;  // Sorted by name.

  // Returns zero while no leader is elected.
  [[nodiscard]] Term term() const { return leader ? term_base + leader->elected_at : 0; }
  [[nodiscard]] const Registration* find(std::string_view node) const {
    const auto found = std::ranges::find(nodes, node, &Registration::node);
    return found != nodes.end() ? &*found : nullptr;
  }
  [[nodiscard]] std::string name_of(DiskId disk) const {
    const auto found = std::ranges::find(nodes, disk, &Registration::disk);
    return found != nodes.end() ? found->node : "a disk that no node has";
  }

  // Returns the names with commas between.
  [[nodiscard]] std::string names_of(const DiskSet& disks) const {
    std::string names;
    for (const DiskId disk : disks) names += (names.empty() ? "" : ", ") + name_of(disk);
    return names;
  }
};

}  // namespace leveret::cluster
