#pragma once

#include <vector>

#include "server/queues/message_list.h"

namespace leveret {

class Exchange;

// The messages that an exchange's type has it hold, in pages whose deadlines are the times to let them go. Each leaves
// its page and enters its queues within one commit.
class DelayedMessages {
 public:
  explicit DelayedMessages(Exchange& exchange);

  [[nodiscard]] MessageList& list() { return list_; }
  // Has those whose time has come arrive at the exchange again.
  void release();

 private:
  Exchange& exchange_;
  std::vector<MessagePtr> due_;
  MessageList list_;
};

}  // namespace leveret
