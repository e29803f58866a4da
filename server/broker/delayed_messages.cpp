#include "server/broker/delayed_messages.h"

#include "server/base/log.h"
#include "server/broker/broker.h"
#include "server/broker/exchange.h"
#include "server/broker/trace.h"
#include "server/broker/virtual_host.h"
#include "server/message/annotations.h"

namespace leveret {

DelayedMessages::DelayedMessages(Exchange& exchange)
    : exchange_(exchange),
      list_(exchange.host().paging(), exchange.host().usage(), exchange.id(), [this](MessagePtr message) {
        due_.push_back(std::move(message));
        exchange_.follow_up();
      }) {}

// If the two messages differ only in their annotations, `whole` alone serves every queue.
[[gnu::noinline]] MessagePtr DelayedMessages::pack(const Message& message, const Message* whole) {
  if (whole == nullptr) return &message;
  if (whole->properties() == message.properties() && whole->has_same_body(message)) return whole;
  return annotation::replace(message, annotation::whole, {whole->whole_image()});
}

std::pair<MessagePtr, MessagePtr> DelayedMessages::unpack(const MessagePtr& packed) {
  if (!annotation::has(*packed, annotation::whole)) return {packed, nullptr};
  return {annotation::replace(*packed, annotation::whole, {}),
          Message::from_image((*annotation::list(*packed, annotation::whole).begin()).payload)};
}

void DelayedMessages::release() {
  VirtualHost& host = exchange_.host();
  for (const MessagePtr& message : due_) {
    const auto route = [&] { return host.router().release(exchange_, message); };
    const PublishResult result = host.is_tracing() ? trace::release(exchange_, *message, route) : route();
    if (result.is_taken()) continue;
    log::peer_warning("{} a delayed message from '{}'; {} dropped since the start",
                      result.refused ? "a queue or a cache refused" : "no queue took", exchange_.name(),
                      ++host.broker().statistics().delayed_not_taken);
  }
  due_.clear();
}

}  // namespace leveret
