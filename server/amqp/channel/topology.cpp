#include "server/amqp/channel/topology.h"

#include "server/amqp/channel/wire_count.h"
#include "server/broker/topology_events.h"
#include "server/topology/reply_address.h"

namespace leveret {
namespace {

using namespace protocol;

// With neither a queue name nor a key, the key is the name of the queue last declared.
std::string_view binding_key(const auto& method, const Queue& queue) {
  return method.queue.empty() && method.routing_key.empty() ? queue.name() : method.routing_key;
}

}  // namespace

MaybeError Topology::handle(const ExchangeDeclare& declare) {
  if (auto error = HostAccess::refuse_default(declare.exchange)) return error;
  if (waits_for_removal(host_.find_exchange(declare.exchange))) return std::nullopt;
  Exchange* exchange = nullptr;
  ExchangeDefinition definition{std::string(declare.exchange), std::string(declare.type), declare.durable,
                                declare.auto_delete,           declare.internal,          Table(declare.arguments)};
  if (auto error = declare.passive ? access_.find_exchange(declare.exchange, exchange)
                                   : access_.declare_exchange(std::move(definition), exchange)) {
    return error;
  }
  reply(declare.no_wait, commit_to_await(*exchange, declare.passive), ExchangeDeclareOk{});
  return std::nullopt;
}

MaybeError Topology::handle(const ExchangeDelete& request) {
  const JobNumber before = context_.broker().jobs().last_started();
  if (auto error = access_.delete_exchange(request.exchange, request.if_unused)) return error;
  context_.after_jobs_since(before,
                            [this, no_wait = request.no_wait] { reply(no_wait, last_change(), ExchangeDeleteOk{}); });
  return std::nullopt;
}

MaybeError Topology::handle(const ExchangeBind& request) {
  Exchange* source = nullptr;
  Exchange* destination = nullptr;
  if (auto error = access_.authorize_binding(request.source, Destination::Kind::exchange, request.destination))
    return error;
  if (auto error = access_.find_exchange(request.source, source)) return error;
  if (auto error = access_.find_exchange(request.destination, destination)) return error;
  return bind(*source, *destination, request.routing_key, request.arguments, request.no_wait);
}

MaybeError Topology::handle(const ExchangeUnbind& unbind) {
  if (auto error = access_.authorize_binding(unbind.source, Destination::Kind::exchange, unbind.destination))
    return error;
  Exchange* source = host_.find_exchange(unbind.source);
  Exchange* destination = host_.find_exchange(unbind.destination);
  if (auto error = source != nullptr ? access_.authorize_key(Right::read, *source, unbind.routing_key) : std::nullopt)
    return error;
  if (source != nullptr && destination != nullptr) {
    if (Binding* binding = source->find_binding({*source, *destination, unbind.routing_key, unbind.arguments}))
      host_.unbind(*binding);
  }
  reply(unbind.no_wait, last_change(), ExchangeUnbindOk{});
  return std::nullopt;
}

MaybeError Topology::handle(const QueueDeclare& declare) {
  // Frameworks declare the pseudo-queue before they use it, and responders ask whether a requester is still there.
  if (declare.queue == reply_pseudo_queue ||
      (is_reply_address(declare.queue) && host_.find_queue(declare.queue) != nullptr)) {
    reply(declare.no_wait, {}, QueueDeclareOk{declare.queue, 0, 1});
    return std::nullopt;
  }
  if (waits_for_removal(host_.find_queue(declare.queue))) return std::nullopt;

  Queue* queue = nullptr;
  QueueDefinition definition{std::string(declare.queue), declare.durable && !declare.exclusive, declare.auto_delete,
                             Table(declare.arguments), declare.exclusive};
  if (auto error = declare.passive ? context_.find_queue(declare.queue, queue)
                                   : access_.declare_queue(std::move(definition), queue)) {
    return error;
  }
  queue->mark_used();
  context_.set_last_declared_queue(queue->name());
  reply(declare.no_wait, commit_to_await(*queue, declare.passive),
        QueueDeclareOk{queue->name(), wire_count(queue->ready_count()), wire_count(queue->consumers().count())});
  return std::nullopt;
}

MaybeError Topology::handle(const QueueDelete& request) {
  std::string_view name = request.queue;
  if (auto error = context_.resolve_queue_name(name)) return error;
  const Queue* queue = access_.look_up_queue(name);
  const QueueDeleteOk deleted{queue != nullptr ? wire_count(queue->purgeable_count()) : 0};
  const JobNumber before = context_.broker().jobs().last_started();
  if (auto error = access_.delete_queue(name, request.if_unused, request.if_empty)) return error;
  context_.after_jobs_since(before,
                            [this, no_wait = request.no_wait, deleted] { reply(no_wait, last_change(), deleted); });
  return std::nullopt;
}

MaybeError Topology::handle(const QueuePurge& purge) {
  Queue* queue = nullptr;
  if (auto error = context_.find_queue_to_read(purge.queue, queue)) return error;
  if (auto error = queue->check_not_stream("queue.purge")) return error;
  const QueuePurgeOk purged{wire_count(queue->purgeable_count())};
  const JobNumber before = context_.broker().jobs().last_started();
  events::queue_action(*queue, "purged", queue->purgeable_count());
  queue->purge();
  context_.after_jobs_since(before, [this, no_wait = purge.no_wait, is_stored = queue->is_stored(), purged] {
    if (!no_wait)
      context_.send_after(is_stored ? context_.broker().store().open_commit() : storage::CommitNumber{}, purged);
  });
  return std::nullopt;
}

MaybeError Topology::handle(const QueueBind& request) {
  Exchange* exchange = nullptr;
  Queue* queue = nullptr;
  std::string_view name = request.queue;
  if (auto error = context_.resolve_queue_name(name)) return error;
  if (auto error = access_.authorize_binding(request.exchange, Destination::Kind::queue, name)) return error;
  if (auto error = access_.find_exchange(request.exchange, exchange)) return error;
  if (auto error = access_.find_queue(name, queue)) return error;
  return bind(*exchange, *queue, binding_key(request, *queue), request.arguments, request.no_wait);
}

MaybeError Topology::handle(const QueueUnbind& unbind) {
  std::string_view name = unbind.queue;
  if (auto error = context_.resolve_queue_name(name)) return error;
  if (auto error = access_.authorize_binding(unbind.exchange, Destination::Kind::queue, name)) return error;
  Exchange* exchange = host_.find_exchange(unbind.exchange);
  if (auto error =
          exchange != nullptr ? access_.authorize_key(Right::read, *exchange, unbind.routing_key) : std::nullopt)
    return error;
  Queue* queue = access_.look_up_queue(name);
  if (Binding* binding =
          exchange != nullptr && queue != nullptr
              ? exchange->find_binding({*exchange, *queue, binding_key(unbind, *queue), unbind.arguments})
              : nullptr) {
    if (auto error = access_.check_owner(*queue)) return error;
    host_.unbind(*binding);
  }
  reply(false, last_change(), QueueUnbindOk{});
  return std::nullopt;
}

storage::CommitNumber Topology::commit_to_await(const Destination& declared, bool is_passive) const {
  if (is_passive || !declared.is_stored()) return {};
  return context_.broker().catalog().last_change_to(declared.id());
}

bool Topology::waits_for_removal(const Destination* declared) {
  return context_.connection().frame_is_unfinished = declared != nullptr && declared->is_being_removed();
}

MaybeError Topology::bind(Exchange& source, Destination& destination, std::string_view key, TableView arguments,
                          bool no_wait) {
  if (auto error = access_.authorize_new_binding(source, destination, key)) return error;
  if (auto error = source.type().check_client_binding(key, arguments)) return error;
  bind_reply_ = {no_wait, source.is_stored() && destination.is_stored(), destination.kind()};
  if (Binding* unfinished = VirtualHost::bind(source, destination, key, arguments)) {
    unfinished->waiters.push_back(*this);
    context_.pause();
  } else {
    const Binding* stored = bind_reply_.durable ? source.find_binding({source, destination, key, arguments}) : nullptr;
    reply_to_bind(context_.broker().catalog().last_change_to(stored != nullptr ? stored->stored_as : 0));
  }
  return std::nullopt;
}

void Topology::on_binding_done() {
  context_.resume();
  reply_to_bind(bind_reply_.durable ? last_change() : storage::CommitNumber{});
}

void Topology::reply_to_bind(storage::CommitNumber commit) {
  if (bind_reply_.destination == Destination::Kind::queue) {
    reply(bind_reply_.no_wait, commit, QueueBindOk{});
  } else {
    reply(bind_reply_.no_wait, commit, ExchangeBindOk{});
  }
}

}  // namespace leveret
