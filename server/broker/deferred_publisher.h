#pragma once

#include <vector>

#include "server/base/timers.h"
#include "server/message/message.h"

namespace leveret {

class VirtualHost;

// Publishes the broker's own messages in one virtual host before the turn ends. They cannot be routed as they are made,
// since that may be in the middle of routing another message, or of changing a binding.
class DeferredPublisher final : private Timer {
 public:
  explicit DeferredPublisher(VirtualHost& host) : host_(host) {}

  // A position lets a message go before those that were added after the position was taken.
  [[nodiscard]] std::size_t position() const { return waiting_.size(); }
  void add(MessagePtr message) { insert(position(), std::move(message)); }
  void insert(std::size_t position, MessagePtr message);

 private:
  void on_due(TimePoint) override;

  VirtualHost& host_;
  std::vector<MessagePtr> waiting_;
};

}  // namespace leveret
