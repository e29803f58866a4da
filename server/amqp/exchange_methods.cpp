#include "server/amqp/topology.h"

namespace leveret {

using namespace protocol;

MaybeError Topology::refuse_default(std::string_view exchange) {
  if (!exchange.empty()) return std::nullopt;
  return refuse(ReplyCode::access_refused, "operation not permitted on the default exchange");
}

MaybeError Topology::refuse_reserved(std::string_view kind, std::string_view name) {
  if (!name.starts_with("amq.")) return std::nullopt;
  return refuse(ReplyCode::access_refused, "{} name '{}' contains reserved prefix 'amq.*'", kind, name);
}

MaybeError Topology::handle(const ExchangeDeclare& declare) {
  if (auto error = refuse_default(declare.exchange)) return error;
  Exchange* exchange = nullptr;
  if (auto error =
          declare.passive ? scope_.find_exchange(declare.exchange, exchange) : declare_exchange(declare, exchange)) {
    return error;
  }
  reply(declare.no_wait, exchange->is_stored() && !declare.passive, ExchangeDeclareOk{});
  return std::nullopt;
}

MaybeError Topology::declare_exchange(const ExchangeDeclare& declare, Exchange*& exchange) {
  if (auto error = host_.check_exchange_type(declare.type)) return error;
  if (auto error = scope_.authorize_exchange(Right::configure, declare.exchange)) return error;
  ExchangeDefinition definition{std::string(declare.exchange), std::string(declare.type), declare.durable,
                                declare.auto_delete,           declare.internal,          Table(declare.arguments)};
  exchange = host_.find_exchange(declare.exchange);
  if (exchange != nullptr) return exchange->check_redeclaration(definition);

  if (auto error = refuse_reserved("exchange", declare.exchange)) return error;
  if (auto error = host_.check_exchange(definition)) return error;
  if (const auto alternate = declare.arguments["alternate-exchange"].as_text()) {
    if (auto error = scope_.authorize_exchange(Right::read, declare.exchange)) return error;
    if (auto error = scope_.authorize_exchange(Right::write, *alternate)) return error;
  }
  exchange = &host_.add_exchange(std::move(definition));
  return std::nullopt;
}

MaybeError Topology::handle(const ExchangeDelete& request) {
  if (auto error = refuse_default(request.exchange)) return error;
  const std::string subject = host_.describe("exchange", request.exchange);
  if (request.exchange.starts_with("amq.")) {
    return refuse(ReplyCode::access_refused, "deletion of system {} not allowed", subject);
  }
  if (auto error = scope_.authorize_exchange(Right::configure, request.exchange)) return error;
  if (Exchange* exchange = host_.find_exchange(request.exchange)) {
    if (request.if_unused && exchange->has_bindings())
      return refuse(ReplyCode::precondition_failed, "{} in use", subject);
    host_.remove_exchange(*exchange);
  }
  reply(request.no_wait, true, ExchangeDeleteOk{});
  return std::nullopt;
}

MaybeError Topology::authorize_link(std::string_view source, std::string_view destination) const {
  if (auto error = scope_.authorize_exchange(Right::write, destination)) return error;
  if (auto error = refuse_default(destination)) return error;
  if (auto error = refuse_default(source)) return error;
  return scope_.authorize_exchange(Right::read, source);
}

MaybeError Topology::handle(const ExchangeBind& request) {
  Exchange* source = nullptr;
  Exchange* destination = nullptr;
  if (auto error = authorize_link(request.source, request.destination)) return error;
  if (auto error = scope_.find_exchange(request.source, source)) return error;
  if (auto error = scope_.find_exchange(request.destination, destination)) return error;
  return bind(*source, *destination, request.routing_key, request.arguments, request.no_wait);
}

MaybeError Topology::bind(Exchange& source, Destination& destination, std::string_view key, TableView arguments,
                          bool no_wait) {
  if (auto error = source.type().check_binding(key, arguments)) return error;
  bind_reply_ = {no_wait, source.is_stored() && destination.is_stored(), destination.kind()};
  if (Binding* unfinished = host_.bind(source, destination, key, arguments)) {
    unfinished->waiters.push_back(*this);
    scope_.pause();
  } else {
    reply_to_bind();
  }
  return std::nullopt;
}

void Topology::on_binding_done() {
  scope_.resume();
  reply_to_bind();
}

void Topology::reply_to_bind() {
  const auto [no_wait, durable, destination] = bind_reply_;
  destination == Destination::Kind::queue ? reply(no_wait, durable, QueueBindOk{})
                                          : reply(no_wait, durable, ExchangeBindOk{});
}

MaybeError Topology::handle(const ExchangeUnbind& unbind) {
  if (auto error = authorize_link(unbind.source, unbind.destination)) return error;
  Exchange* source = host_.find_exchange(unbind.source);
  Exchange* destination = host_.find_exchange(unbind.destination);
  if (source != nullptr && destination != nullptr) {
    if (Binding* binding = source->find_binding({*source, *destination, unbind.routing_key, unbind.arguments}))
      host_.unbind(*binding);
  }
  reply(unbind.no_wait, true, ExchangeUnbindOk{});
  return std::nullopt;
}

}  // namespace leveret
