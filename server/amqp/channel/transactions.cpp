#include "server/amqp/channel/transactions.h"

#include "server/clients/publisher.h"

namespace leveret {

// The job that commits a transaction. Once begun it runs to the end, even if the channel closes.
class Transactions::Commit {
 public:
  explicit Commit(Transactions& owner)
      : owner_(&owner),
        channel_lifetime_(owner.context_.lifetime()),
        access_(owner.context_.access()),
        deduplicated_acks_(owner.consuming_.commit_deduplicated_acks()),
        publishes_(owner.publishing_.take_uncommitted()),
        settlements_(owner.consuming_.commit()) {}

  [[nodiscard]] bool operator()(Slice& slice) {
    if (!deduplicated_acks_(slice)) return false;
    for (; !publishes_.empty(); publishes_.pop_front()) {
      if (!slice.take_step()) return false;
      publish(publishes_.front());
    }
    return settlements_(slice);
  }

 private:
  void publish(const Publishing::Uncommitted& publish) {
    PublishResult result;
    if (!channel_lifetime_.expired()) {
      result = owner_->publishing_.commit(publish);
      if (result.refused && !owner_->failure_) {
        owner_->failure_ = result.invalid ? access_.host().router().error()
                                          : refuse(protocol::ReplyCode::precondition_failed, "partial tx completion");
      }
    } else if (Exchange* exchange = access_.host().find_exchange(publish.message->exchange())) {
      result = publish_to(*exchange, publish.message, {&access_});
    }
    // The publish may be the result or the next run of a job that is being acknowledged, which would then be lost.
    if (result.forbidden) settlements_.requeue_instead();
  }

  Transactions* owner_;
  std::weak_ptr<const void> channel_lifetime_;
  HostAccess access_;  // A copy, so that the user's topic permissions outlast the connection.
  SettlementJob deduplicated_acks_;
  std::deque<Publishing::Uncommitted> publishes_;
  SettlementJob settlements_;
};

protocol::MaybeError Transactions::handle(const protocol::TxCommit&) {
  if (!publishing_.is_transactional()) return not_transactional();
  failure_ = publishing_.check_room_to_commit();
  if (failure_) return answer_commit();
  const JobNumber before = context_.broker().jobs().last_started();
  context_.broker().jobs().run(Commit(*this), {.uses = &context_.host(), .is_atomic = true});
  if (!context_.has_jobs_since(before)) return answer_commit();

  context_.after_jobs_since(before, [this] {
    if (const auto failure = answer_commit()) context_.fail(*failure, protocol::TxCommit::id);
  });
  return std::nullopt;
}

// In a cluster a failure waits for a commit too, since only that shows that this node is still the leader.
protocol::MaybeError Transactions::answer_commit() {
  const storage::Store& store = context_.broker().store();
  if (!failure_) context_.send_after(store.open_commit(), protocol::TxCommitOk{});
  if (!failure_ || !store.is_replicated()) return std::exchange(failure_, std::nullopt);
  context_.fail_after_sync(std::move(*failure_), protocol::TxCommit::id);
  return std::nullopt;
}

}  // namespace leveret
