#include "server/clients/host_access.h"

#include "server/base/random.h"
#include "server/broker/broker.h"
#include "server/topology/reply_address.h"

namespace leveret {
namespace {

using protocol::MaybeError;
using protocol::ReplyCode;

MaybeError refuse_reserved(std::string_view kind, std::string_view name) {
  if (!name.starts_with("amq.")) return std::nullopt;
  return refuse(ReplyCode::access_refused, "{} name '{}' contains reserved prefix 'amq.*'", kind, name);
}

}  // namespace

MaybeError HostAccess::refuse_default(std::string_view exchange) {
  if (!exchange.empty()) return std::nullopt;
  return refuse(ReplyCode::access_refused, "operation not permitted on the default exchange");
}

MaybeError HostAccess::authorize(Right right, std::string_view kind, std::string_view name) const {
  if (permissions_->allows(right, name)) return std::nullopt;
  return refuse(ReplyCode::access_refused, "{} access to {} refused for user '{}'",
                right_names[static_cast<std::size_t>(right)], host_->describe(kind, name), user_->name);
}

MaybeError HostAccess::authorize_binding(std::string_view source, Destination::Kind kind,
                                         std::string_view destination) const {
  const bool to_queue = kind == Destination::Kind::queue;
  if (auto error =
          to_queue ? authorize_queue(Right::write, destination) : authorize_exchange(Right::write, destination))
    return error;
  if (auto error = to_queue ? std::nullopt : refuse_default(destination)) return error;
  if (auto error = refuse_default(source)) return error;
  return authorize_exchange(Right::read, source);
}

MaybeError HostAccess::check_owner(const Queue& queue) const {
  if (queue.exclusive_owner() == nullptr || queue.exclusive_owner() == exclusive_queues_) return std::nullopt;
  return locked(queue);
}

protocol::ProtocolError HostAccess::locked(const Queue& queue) const {
  return refuse(ReplyCode::resource_locked,
                "cannot obtain exclusive access to locked {}. It could be originally declared on another connection or "
                "the exclusive property value does not match that of the original declaration.",
                host_->describe("queue", queue.name()));
}

Queue* HostAccess::look_up_queue(std::string_view name) const {
  return is_reply_address(name) ? nullptr : host_->find_queue(name);
}

MaybeError HostAccess::find_queue(std::string_view name, Queue*& queue) const {
  queue = look_up_queue(name);
  if (queue == nullptr || queue->is_being_removed())
    return refuse(ReplyCode::not_found, "no {}", host_->describe("queue", name));
  return check_owner(*queue);
}

MaybeError HostAccess::find_queue_for(Right right, std::string_view name, Queue*& queue) const {
  if (auto error = authorize_queue(right, name)) return error;
  return find_queue(name, queue);
}

MaybeError HostAccess::find_exchange(std::string_view name, Exchange*& exchange) const {
  exchange = host_->find_exchange(name);
  if (exchange == nullptr || exchange->is_being_removed())
    return refuse(ReplyCode::not_found, "no {}", host_->describe("exchange", name));
  return std::nullopt;
}

MaybeError HostAccess::check_publishing(std::string_view exchange_name) const {
  Exchange* exchange = nullptr;
  if (auto error = authorize_exchange(Right::write, exchange_name)) return error;
  if (auto error = find_exchange(exchange_name, exchange)) return error;
  if (exchange->definition().internal) {
    return refuse(ReplyCode::access_refused, "cannot publish to internal {}", exchange->subject());
  }
  permissions_->remember_writable(exchange->id());
  return std::nullopt;
}

MaybeError HostAccess::declare_queue(QueueDefinition definition, Queue*& queue) const {
  if (auto error = refuse_reserved("queue", definition.name)) return error;
  if (definition.name.empty()) definition.name = generate_name("amq.gen-");
  definition.choose_type(host_->definition().default_queue_type);
  if (auto error = authorize_queue(Right::configure, definition.name)) return error;

  ++host_->broker().statistics().queues_declared;
  const std::string subject = host_->describe("queue", definition.name);
  queue = host_->find_queue(definition.name);
  const QueueOwner* owner = definition.exclusive ? exclusive_queues_ : nullptr;
  if (queue != nullptr && queue->exclusive_owner() != owner) return locked(*queue);
  if (queue != nullptr) return check_equivalent(definition, queue->definition(), subject);

  if (auto error = QueueSettings::check(definition, subject)) return error;
  if (const auto target = definition.arguments.view()["x-dead-letter-exchange"].as_text()) {
    if (auto error = authorize_queue(Right::read, definition.name)) return error;
    if (auto error = authorize_exchange(Right::write, *target)) return error;
    if (auto error = authorize_forwarding(*target, definition.arguments.view()["x-dead-letter-routing-key"].as_text()))
      return error;
  }
  return add_queue(std::move(definition), queue);
}

MaybeError HostAccess::add_queue(QueueDefinition definition, Queue*& queue) const {
  if (auto error = host_->quota().check_queue(definition.name)) {
    ++host_->broker().statistics().limit_refusals[TenantLimits::queues];
    return error;
  }
  QueueOwner* owner = definition.exclusive ? exclusive_queues_ : nullptr;
  queue = &host_->add_queue(std::move(definition), owner);
  return std::nullopt;
}

MaybeError HostAccess::declare_exchange(ExchangeDefinition definition, Exchange*& exchange) const {
  if (auto error = refuse_default(definition.name)) return error;
  if (auto error = host_->check_exchange_type(definition.type)) return error;
  if (auto error = authorize_exchange(Right::configure, definition.name)) return error;
  exchange = host_->find_exchange(definition.name);
  if (exchange != nullptr) return exchange->check_redeclaration(definition);

  if (auto error = refuse_reserved("exchange", definition.name)) return error;
  if (auto error = host_->check_exchange(definition)) return error;
  if (const auto alternate = definition.arguments.view()["alternate-exchange"].as_text()) {
    if (auto error = authorize_exchange(Right::read, definition.name)) return error;
    if (auto error = authorize_exchange(Right::write, *alternate)) return error;
    if (auto error = authorize_forwarding(*alternate)) return error;
  }
  exchange = &host_->add_exchange(std::move(definition));
  return std::nullopt;
}

MaybeError HostAccess::delete_queue(std::string_view name, bool if_unused, bool if_empty) const {
  if (auto error = authorize_queue(Right::configure, name)) return error;
  Queue* queue = look_up_queue(name);
  if (queue == nullptr) return std::nullopt;
  if (auto error = check_owner(*queue)) return error;
  if (if_empty && queue->purgeable_count() > 0) {
    return refuse(ReplyCode::precondition_failed, "{} not empty", host_->describe("queue", name));
  }
  if (if_unused && queue->consumers().count() > 0) {
    return refuse(ReplyCode::precondition_failed, "{} in use", host_->describe("queue", name));
  }
  host_->remove_queue(*queue);
  return std::nullopt;
}

MaybeError HostAccess::delete_exchange(std::string_view name, bool if_unused) const {
  if (auto error = refuse_default(name)) return error;
  if (name.starts_with("amq.")) {
    return refuse(ReplyCode::access_refused, "deletion of system {} not allowed", host_->describe("exchange", name));
  }
  if (auto error = authorize_exchange(Right::configure, name)) return error;
  Exchange* exchange = host_->find_exchange(name);
  if (exchange == nullptr) return std::nullopt;
  if (if_unused && exchange->has_bindings())
    return refuse(ReplyCode::precondition_failed, "{} in use", exchange->subject());
  host_->remove_exchange(*exchange);
  return std::nullopt;
}

}  // namespace leveret
