#pragma once

#include "server/base/lifetime.h"
#include "server/cluster/context.h"
#include "server/cluster/transactions.h"

namespace leveret::cluster {

// The leader's knowledge of which disks may stand for leader, and so must have a commit before it is confirmed.
// Invariant: whatever set etcd holds now or comes to hold in this term, all of it is in awaited().
class InSyncSet {
 public:
  InSyncSet(Context& context, Term term) : context_(context), term_(term) { on_view(); }

  [[nodiscard]] const DiskSet& members() const { return members_; }
  [[nodiscard]] const DiskSet& awaited() const { return awaited_; }
  [[nodiscard]] bool is_changing() const { return proposal_.has_value(); }

  // Requires that no change is under way, and that the new members have every confirmed commit.
  void propose(const DiskSet& members) {
    for (const DiskId disk : members) {
      if (!contains(awaited_, disk)) awaited_.push_back(disk);
    }
    proposal_ = transactions::change_in_sync_set(context_.view(), members);
    submit();
  }

  // A proposal is conditional on the set that it replaces. So once that has changed, no attempt can be applied any
  // more.
  void on_view() {
    const View& view = context_.view();
    if (view.term() != term_ || view.in_sync_changed_at == changed_at_) return;
    changed_at_ = view.in_sync_changed_at;
    awaited_ = members_ = view.in_sync;
    proposal_.reset();
  }

 private:
  // A call that failed may still be applied, so the only way to learn the outcome is to insist on it.
  void submit() {
    if (!proposal_) return;
    context_.coordinator.submit(*proposal_, lifetime_.guard([this, replaced = changed_at_](Coordinator::Result) {
      if (changed_at_ == replaced) submit();
    }));
  }

  Context& context_;
  Term term_;
  DiskSet members_;
  DiskSet awaited_;
  Etcd::Revision changed_at_ = 0;
  std::optional<Etcd::Transaction> proposal_;
  Lifetime lifetime_;
};

}  // namespace leveret::cluster
