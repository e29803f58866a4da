#include "server/broker/delayed_messages.h"

#include "server/broker/exchange.h"
#include "server/broker/log.h"
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"

namespace leveret {

DelayedMessages::DelayedMessages(Exchange& exchange)
    : exchange_(exchange), list_(exchange.host().services(), exchange.id(), [this](MessagePtr message) {
        due_.push_back(std::move(message));
        exchange_.follow_up();
      }) {}

void DelayedMessages::release() {
  VirtualHost& host = exchange_.host();
  for (const MessagePtr& message : due_) {
    if (host.router().release(exchange_, message).is_taken()) continue;
    log::peer_warning("no queue took a delayed message from '{}'; {} dropped since the start", exchange_.name(),
                      ++host.services().statistics.delayed_not_taken);
  }
  due_.clear();
}

}  // namespace leveret
