#include "server/amqp/generated_name.h"
#include "server/amqp/topology.h"
#include "server/amqp/wire_count.h"
#include "server/broker/reply_address.h"

namespace leveret {
namespace {

using namespace protocol;

// With neither a queue name nor a key, the key is the name of the queue last declared.
std::string_view binding_key(const auto& method, const Queue& queue) {
  return method.queue.empty() && method.routing_key.empty() ? queue.name() : method.routing_key;
}

}  // namespace

MaybeError Topology::handle(const QueueDeclare& declare) {
  // Frameworks declare the pseudo-queue before they use it, and responders ask whether a requester is still there.
  if (declare.queue == reply_pseudo_queue ||
      (is_reply_address(declare.queue) && host_.find_queue(declare.queue) != nullptr)) {
    reply(declare.no_wait, false, QueueDeclareOk{declare.queue, 0, 1});
    return std::nullopt;
  }
  Queue* queue = nullptr;
  if (auto error = declare.passive ? scope_.find_queue(declare.queue, queue) : declare_queue(declare, queue)) {
    return error;
  }
  queue->mark_used();
  scope_.set_last_declared_queue(queue->name());
  reply(declare.no_wait, queue->is_stored() && !declare.passive,
        QueueDeclareOk{queue->name(), wire_count(queue->ready_count()), wire_count(queue->consumers().count())});
  return std::nullopt;
}

MaybeError Topology::declare_queue(const QueueDeclare& declare, Queue*& queue) {
  if (auto error = refuse_reserved("queue", declare.queue)) return error;
  QueueDefinition definition{declare.queue.empty() ? generate_name("amq.gen-") : std::string(declare.queue),
                             declare.durable && !declare.exclusive, declare.auto_delete, Table(declare.arguments),
                             declare.exclusive};
  definition.choose_type(host_.definition().default_queue_type);
  if (auto error = scope_.authorize_queue(Right::configure, definition.name)) return error;
  const std::string subject = host_.describe("queue", definition.name);
  queue = host_.find_queue(definition.name);
  QueueOwner* owner = declare.exclusive ? &scope_.client().exclusive_queues : nullptr;
  if (queue != nullptr && queue->exclusive_owner() != owner) return scope_.locked(*queue);
  if (queue != nullptr) return check_equivalent(definition, queue->definition(), subject);
  if (auto error = QueueSettings::check(definition, subject)) return error;
  if (const auto target = declare.arguments["x-dead-letter-exchange"].as_text()) {
    if (auto error = scope_.authorize_queue(Right::read, definition.name)) return error;
    if (auto error = scope_.authorize_exchange(Right::write, *target)) return error;
  }
  queue = &host_.add_queue(std::move(definition), owner);
  return std::nullopt;
}

MaybeError Topology::handle(const QueueDelete& request) {
  std::string_view name = request.queue;
  if (auto error = scope_.resolve_queue_name(name)) return error;
  if (auto error = scope_.authorize_queue(Right::configure, name)) return error;
  std::uint64_t count = 0;
  if (Queue* queue = scope_.look_up_queue(name)) {
    if (auto error = scope_.check_access(*queue)) return error;
    count = queue->ready_count();
    if (request.if_empty && count > 0) {
      return refuse(ReplyCode::precondition_failed, "{} not empty", host_.describe("queue", name));
    }
    if (request.if_unused && queue->consumers().count() > 0) {
      return refuse(ReplyCode::precondition_failed, "{} in use", host_.describe("queue", name));
    }
    host_.remove_queue(*queue);
  }
  reply(request.no_wait, true, QueueDeleteOk{wire_count(count)});
  return std::nullopt;
}

MaybeError Topology::handle(const QueuePurge& purge) {
  Queue* queue = nullptr;
  if (auto error = scope_.find_queue_to_read(purge.queue, queue)) return error;
  const QueuePurgeOk purged{wire_count(queue->ready_count())};
  queue->purge();
  if (purge.no_wait) return std::nullopt;
  scope_.send_after(queue->is_stored() ? scope_.services().store.open_commit() : storage::CommitNumber{}, purged);
  return std::nullopt;
}

MaybeError Topology::authorize_binding(std::string_view source, std::string_view queue) const {
  if (auto error = scope_.resolve_queue_name(queue)) return error;
  if (auto error = scope_.authorize_queue(Right::write, queue)) return error;
  if (auto error = refuse_default(source)) return error;
  return scope_.authorize_exchange(Right::read, source);
}

MaybeError Topology::handle(const QueueBind& request) {
  Exchange* exchange = nullptr;
  Queue* queue = nullptr;
  if (auto error = authorize_binding(request.exchange, request.queue)) return error;
  if (auto error = scope_.find_exchange(request.exchange, exchange)) return error;
  if (auto error = scope_.find_queue(request.queue, queue)) return error;
  return bind(*exchange, *queue, binding_key(request, *queue), request.arguments, request.no_wait);
}

MaybeError Topology::handle(const QueueUnbind& unbind) {
  std::string_view name = unbind.queue;
  if (auto error = scope_.resolve_queue_name(name)) return error;
  if (auto error = authorize_binding(unbind.exchange, name)) return error;
  Exchange* exchange = host_.find_exchange(unbind.exchange);
  Queue* queue = scope_.look_up_queue(name);
  if (Binding* binding =
          exchange != nullptr && queue != nullptr
              ? exchange->find_binding({*exchange, *queue, binding_key(unbind, *queue), unbind.arguments})
              : nullptr) {
    if (auto error = scope_.check_access(*queue)) return error;
    host_.unbind(*binding);
  }
  reply(false, true, QueueUnbindOk{});
  return std::nullopt;
}

}  // namespace leveret
