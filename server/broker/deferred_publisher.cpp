#include "server/broker/deferred_publisher.h"

#include "server/base/operation.h"
#include "server/broker/broker.h"

namespace leveret {

void DeferredPublisher::insert(std::size_t position, MessagePtr message) {
  if (waiting_.empty()) host_.broker().scheduler().timers().arm(*this, host_.broker().now());
  waiting_.insert(waiting_.begin() + static_cast<std::ptrdiff_t>(position), std::move(message));
}

// All of them go in one step. That is in proportion to the work that made them, and no backlog can build up.
void DeferredPublisher::on_due(TimePoint) {
  for (const MessagePtr& message : std::exchange(waiting_, {})) {
    const Operation operation(host_.broker().scheduler());
    if (Exchange* exchange = host_.find_exchange(message->exchange())) host_.router().publish(*exchange, message);
  }
}

}  // namespace leveret
