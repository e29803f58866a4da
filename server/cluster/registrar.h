#pragma once

#include "server/cluster/context.h"
#include "server/cluster/transactions.h"

namespace leveret::cluster {

// Keeps this node's registration in etcd. A node's last commit changes all the time, so it is recorded only when no
// leader can tell of it, which is when an operator needs it to choose one.
class Registrar {
 public:
  explicit Registrar(Context& context) : context_(context) {}

  void update(bool lacks_leader, bool awaits_admission, Term cut_off_in) {
    if (is_writing_ || context_.now < next_write_) return;
    const Replica& replica = context_.replica;
    const Registration wanted{context_.settings.node,
                              replica.disk_id(),
                              context_.settings.address,
                              replica.cluster(),
                              replica.promised_term(),
                              replica.log().last(),
                              cut_off_in};
    const Registration* stored = context_.view().find(wanted.node);
    const bool names_this_node = stored != nullptr && stored->disk == wanted.disk && stored->address == wanted.address;
    if (names_this_node && stored->cut_off_in == cut_off_in && (!lacks_leader || *stored == wanted)) return;
    // Of two nodes that were given one name, the one that the leader refuses gives way.
    if (has_registered_ && awaits_admission && stored != nullptr && stored->disk != wanted.disk) return;

    is_writing_ = true;
    context_.coordinator.submit(transactions::register_node(context_.view(), wanted), [this](auto result) {
      is_writing_ = false;
      has_registered_ |= result == Coordinator::Result::applied;
      next_write_ = context_.now + context_.settings.heartbeat_interval();
    });
  }

 private:
  Context& context_;
  bool is_writing_ = false;
  bool has_registered_ = false;
  Milliseconds next_write_{};
};

}  // namespace leveret::cluster
