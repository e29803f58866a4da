#pragma once

#include "protocol/error.h"
#include "protocol/methods.h"
#include "server/amqp/channel/channel_context.h"
#include "server/amqp/channel/consuming.h"
#include "server/amqp/channel/publishing.h"

namespace leveret {

// A channel's tx.* methods. A commit is an atomic job, and so lands in one commit of the store: after a crash, all of
// its durable publishes and acknowledgements have happened, or none.
class Transactions {
 public:
  Transactions(ChannelContext& context, Publishing& publishing, Consuming& consuming)
      : context_(context), publishing_(publishing), consuming_(consuming) {}

  [[nodiscard]] protocol::MaybeError handle(const protocol::TxSelect&) {
    if (auto error = publishing_.begin_transactions()) return error;
    consuming_.begin_transactions();
    context_.send(protocol::TxSelectOk{});
    return std::nullopt;
  }

  // As on RabbitMQ, a full queue fails the commit but does not undo the rest of it. A limit or a permission that
  // fails it also has its deliveries requeued.
  [[nodiscard]] protocol::MaybeError handle(const protocol::TxCommit&);

  [[nodiscard]] protocol::MaybeError handle(const protocol::TxRollback&) {
    if (!publishing_.is_transactional()) return not_transactional();
    publishing_.roll_back();
    consuming_.roll_back();
    context_.send(protocol::TxRollbackOk{});
    return std::nullopt;
  }

 private:
  class Commit;

  [[nodiscard]] protocol::MaybeError answer_commit();
  [[nodiscard]] static protocol::ProtocolError not_transactional() {
    return refuse(protocol::ReplyCode::precondition_failed, "channel is not transactional");
  }

  ChannelContext& context_;
  Publishing& publishing_;
  Consuming& consuming_;
  protocol::MaybeError failure_;  // The first failure of the commit that is running.
};

}  // namespace leveret
