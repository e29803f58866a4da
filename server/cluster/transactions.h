#pragma once

#include "server/cluster/etcd.h"
#include "server/cluster/view.h"

// The cluster's keys in etcd, and every change that is made to them. Each transaction takes the view that it was
// decided on, and its conditions are what makes that decision safe however late etcd applies it.
namespace leveret::cluster {

// Throws std::runtime_error, naming the key, if a value is not one that a node wrote.
[[nodiscard]] View read_view(const Etcd::Outcome& outcome);

namespace transactions {

[[nodiscard]] Etcd::Transaction found_cluster(DiskId founder);
// Requires that the candidate is in the view's in-sync set.
[[nodiscard]] Etcd::Transaction stand_for_leader(const View& view, const ElectedLeader& candidate);
// These three require that the view has a leader. A successor of zero means any member.
[[nodiscard]] Etcd::Transaction change_in_sync_set(const View& view, const DiskSet& members);
[[nodiscard]] Etcd::Transaction name_successor(const View& view, DiskId successor);
[[nodiscard]] Etcd::Transaction resign(const View& view, DiskId successor);

[[nodiscard]] Etcd::Transaction register_node(const View& view, const Registration& node);
[[nodiscard]] Etcd::Transaction remove_node(const View& view, const Registration& node);
// Makes the node's disk the only member of the in-sync set, which gives up whatever that disk lacks.
[[nodiscard]] Etcd::Transaction force_leader(const View& view, const Registration& node);

}  // namespace transactions
}  // namespace leveret::cluster
