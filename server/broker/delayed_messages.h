#pragma once

#include <vector>

#include "server/paging/message_list.h"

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

  // One message to hold for both of an Arrival's, and the two again. `whole` may be null.
  [[nodiscard]] static MessagePtr pack(const Message& message, const Message* whole);
  [[nodiscard]] static std::pair<MessagePtr, MessagePtr> unpack(const MessagePtr& packed);

 private:
  Exchange& exchange_;
  std::vector<MessagePtr> due_;
  MessageList list_;
};

}  // namespace leveret
