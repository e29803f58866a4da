#pragma once

#include <vector>

#include "server/paging/paged_backlog.h"

namespace leveret {

class Exchange;

// The messages that an exchange's type has delayed, in pages whose deadlines are the release times. Each message leaves
// its page and enters its queues within one commit.
class DelayedMessages {
 public:
  explicit DelayedMessages(Exchange& exchange);

  [[nodiscard]] PagedBacklog& list() { return list_; }
  // Routes the messages that are due through the exchange again.
  void release();

  // pack() combines an Arrival's `message` and `whole` into one message to store, and unpack() separates them again.
  // `whole` may be null.
  [[nodiscard]] static MessagePtr pack(const Message& message, const Message* whole);
  [[nodiscard]] static std::pair<MessagePtr, MessagePtr> unpack(const MessagePtr& packed);

 private:
  Exchange& exchange_;
  std::vector<MessagePtr> due_;
  PagedBacklog list_;
};

}  // namespace leveret
