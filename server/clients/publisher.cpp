#include "server/clients/publisher.h"

#include "server/broker/trace.h"

namespace leveret {
namespace {

// The message goes to the one queue that it names, and its CC and BCC keys are not followed a second time.
PublishResult route_moved(Exchange& exchange, const Message& message) {
  VirtualHost& host = exchange.host();
  if (!exchange.is_default()) {
    return host.router().forbid(refuse(protocol::ReplyCode::precondition_failed,
                                       "a message with an original address must be published to the default exchange"));
  }
  Queue* queue = host.find_queue(message.routing_key());
  if (queue == nullptr) return {};
  const MessagePtr bare = annotation::replace(message, annotation::original_address, {});
  Envelope envelope = bare->envelope();
  auto item = annotation::list(message, annotation::original_address).begin();
  envelope.exchange = (*item).payload;
  envelope.routing_key = (*++item).payload;
  return host.router().publish(*queue, Message::with_body_of(*bare, envelope, bare->traits()));
}

PublishResult screen(Exchange& exchange, const MessagePtr& message, const Publisher& publisher) {
  const HostAccess* access = publisher.access;
  Router& router = exchange.host().router();
  const bool checks_keys = access->has_topic_permissions();
  // The router asks about a cache, wherever it is on the message's way.
  if (checks_keys && !exchange.keeps_values() && access->topic_permission(exchange) != nullptr) {
    if (auto error = access->authorize_writes(exchange, annotation::all_keys(*message)))
      return router.forbid(std::move(*error));
  }
  if (auto error = refuse_if_host_is_full(exchange, *message)) {
    PublishResult result = router.forbid(std::move(*error));
    result.over_limit = true;
    return result;
  }
  if (annotation::has(*message, annotation::original_address)) return route_moved(exchange, *message);
  const Router::KeyCheck check = [access](const Exchange& cache, auto keys) {
    return access->authorize_writes(cache, keys);
  };
  const Router::KeyCheckScope checking(router, checks_keys ? &check : nullptr);
  return publisher.wants_all_or_none ? router.publish_to_all_or_none(exchange, message, &Queue::refuses)
                                     : router.publish(exchange, message);
}

}  // namespace

protocol::MaybeError refuse_if_host_is_full(Exchange& exchange, const Message& message) {
  VirtualHost& host = exchange.host();
  protocol::MaybeError error = host.quota().check_bytes(exchange, message);
  if (error) ++host.broker().statistics().limit_refusals[TenantLimits::stored_bytes];
  return error;
}

[[gnu::noinline]] PublishResult screen_and_route(Exchange& exchange, const MessagePtr& message, Publisher publisher) {
  const auto route = [&] { return screen(exchange, message, publisher); };
  if (!exchange.host().is_tracing()) return route();
  trace::Party party;
  if (publisher.peer != nullptr) party = {publisher.peer->name(), publisher.channel, publisher.access->user().name};
  return trace::publish(exchange.host(), party, *message, route);
}

}  // namespace leveret
