#include "server/broker/topology_events.h"

#include "server/broker/broker.h"
#include "server/topology/reply_address.h"

namespace leveret::events {
namespace {

using Weight = EventSink::Weight;
using Fields = protocol::FieldWriter;

// Emits an event whose first headers are the virtual host and `name`.
void emit_in(const VirtualHost& host, std::string_view key, Weight weight, std::string_view name, const auto& fill) {
  host.broker().events().emit(key, weight,
                              [&](Fields& out) { fill(out.name("vhost").text(host.name()).name("name").text(name)); });
}

// Queues that come and go with their clients would drown the rest of the audit log.
bool is_temporary(const Destination& destination) {
  if (destination.kind() == Destination::Kind::exchange)
    return destination.name().starts_with("amq.") || destination.name().empty();
  const QueueDefinition& queue = static_cast<const Queue&>(destination).definition();
  return queue.exclusive || queue.auto_delete || queue.name.starts_with("amq.");
}

Weight weight_for(const Destination& destination, Weight weight) {
  if (!is_temporary(destination)) return weight;
  return destination.kind() == Destination::Kind::queue ? Weight::temporary : Weight::routine;
}

std::string type_of(const Queue& queue) { return fmt::format("rabbit_{}_queue", queue.definition().type); }

void emit_binding(std::string_view key, const Binding& binding) {
  const VirtualHost& host = binding.source.host();
  const bool to_queue = binding.destination.kind() == Destination::Kind::queue;
  // The end of a queue or an exchange is audited once, and not again for each of its bindings.
  const bool is_routine = (to_queue && is_temporary(binding.destination)) || binding.source.is_being_removed() ||
                          binding.destination.is_being_removed();
  host.broker().events().emit(key, is_routine ? Weight::routine : Weight::change, [&](Fields& out) {
    out.name("vhost").text(host.name());
    out.name("source_name").text(binding.source.name()).name("source_kind").text("exchange");
    out.name("destination_name").text(binding.destination.name());
    out.name("destination_kind").text(to_queue ? "queue" : "exchange");
    out.name("routing_key").text(binding.key).name("arguments").table(binding.arguments.view());
  });
}

// RabbitMQ keeps limits and operator policies as parameters, and announces them as such too.
void emit_as_parameter(const VirtualHost& host, std::string_view component, std::string_view name, bool is_set) {
  emit_in(host, is_set ? "parameter.set" : "parameter.cleared", Weight::routine, name,
          [&](Fields& out) { out.name("component").text(component); });
}

void write_policy(Fields& out, const Policy& policy) {
  out.name("pattern").text(policy.pattern.text()).name("definition").table(policy.definition.view());
  out.name("priority").integer(policy.priority).name("apply-to").text(policy.apply_to);
}

}  // namespace

void host_changed(const VirtualHost& host, std::string_view change) {
  const HostDefinition& definition = host.definition();
  const Weight weight = change == "down" ? Weight::routine : Weight::change;
  host.broker().events().emit(fmt::format("vhost.{}", change), weight, [&](Fields& out) {
    out.name("name").text(host.name()).name("node").text(host.broker().node_name());
    out.name("description").text(definition.description).name("tracing").boolean(host.is_tracing());
    out.name("default_queue_type").text(definition.default_queue_type).name("tags").texts(definition.tags);
  });
}

void host_limits_changed(const VirtualHost& host) {
  emit_in(host, "vhost.limits.set", Weight::change, "limits", [&](Fields& out) {
    for (const protocol::Field& limit : host.quota().limits().view()) out.copy(limit);
  });
  emit_as_parameter(host, "vhost-limits", "limits", true);
}

void host_limits_cleared(const VirtualHost& host) {
  emit_in(host, "vhost.limits.cleared", Weight::routine, "limits", [](Fields&) {});
  emit_as_parameter(host, "vhost-limits", "limits", false);
}

void policy_set(const VirtualHost& host, const Policy& policy) {
  const bool is_operators = policy.kind == Policy::Kind::operators;
  emit_in(host, "policy.set", Weight::change, policy.name, [&](Fields& out) {
    write_policy(out, policy);
    if (is_operators) out.name("operator").boolean(true);
  });
  if (is_operators) emit_as_parameter(host, "operator_policy", policy.name, true);
}

void policy_cleared(const VirtualHost& host, const Policy& policy) {
  const bool is_operators = policy.kind == Policy::Kind::operators;
  emit_in(host, is_operators ? "operator.policy.cleared" : "policy.cleared", Weight::change, policy.name,
          [](Fields&) {});
  if (is_operators) emit_as_parameter(host, "operator_policy", policy.name, false);
}

// The value is left out, since a shovel's has passwords in it.
void parameter_changed(Broker& broker, std::string_view host, std::string_view component, std::string_view name,
                       std::string_view change) {
  broker.events().emit(fmt::format("parameter.{}", change), Weight::change, [&](Fields& out) {
    if (!host.empty()) out.name("vhost").text(host);
    out.name("name").text(name).name("component").text(component.empty() ? "global" : component);
  });
}

void exchange_created(const Exchange& exchange) {
  const ExchangeDefinition& definition = exchange.definition();
  emit_in(exchange.host(), "exchange.created", weight_for(exchange, Weight::change), exchange.name(), [&](Fields& out) {
    const Policy* policy = exchange.host().policies().for_exchange(exchange.name());
    out.name("type").text(definition.type).name("durable").boolean(definition.durable);
    out.name("auto_delete").boolean(definition.auto_delete).name("internal").boolean(definition.internal);
    out.name("arguments").table(definition.arguments.view()).name("policy").text(policy != nullptr ? policy->name : "");
  });
}

void exchange_deleted(const Exchange& exchange) {
  emit_in(exchange.host(), "exchange.deleted", weight_for(exchange, Weight::loss), exchange.name(), [](Fields&) {});
}

void queue_created(const Queue& queue) {
  if (is_reply_address(queue.name())) return;
  const QueueDefinition& definition = queue.definition();
  emit_in(host_of(queue), "queue.created", weight_for(queue, Weight::change), queue.name(), [&](Fields& out) {
    out.name("type").text(type_of(queue)).name("durable").boolean(definition.durable);
    out.name("auto_delete").boolean(definition.auto_delete).name("exclusive").boolean(definition.exclusive);
    out.name("arguments").table(definition.arguments.view());
  });
}

void queue_deleted(const Queue& queue) {
  if (is_reply_address(queue.name())) return;
  emit_in(host_of(queue), "queue.deleted", weight_for(queue, Weight::loss), queue.name(), [&](Fields& out) {
    out.name("type").text(type_of(queue)).name("messages").integer(static_cast<std::int64_t>(queue.purgeable_count()));
  });
}

void queue_policy_changed(const Queue& queue) {
  const VirtualHost& host = host_of(queue);
  const char* key = queue.settings().policy_hash != 0 ? "queue.policy.updated" : "queue.policy.cleared";
  emit_in(host, key, Weight::routine, queue.name(), [&](Fields& out) {
    const Policy* regular = host.policies().for_queue(queue.definition());
    const Policy* operators = host.policies(Policy::Kind::operators).for_queue(queue.definition());
    out.name("type").text(type_of(queue)).name("policy").text(regular != nullptr ? regular->name : "");
    out.name("operator_policy").text(operators != nullptr ? operators->name : "");
    out.name("effective_policy_definition").table(merged_definition(regular, operators).view());
    if (const Policy* shown = regular != nullptr ? regular : operators) write_policy(out, *shown);
  });
}

void binding_created(const Binding& binding) { emit_binding("binding.created", binding); }
void binding_deleted(const Binding& binding) { emit_binding("binding.deleted", binding); }

void queue_action(const Queue& queue, std::string_view action, std::uint64_t messages) {
  emit_in(host_of(queue), fmt::format("queue.{}", action), weight_for(queue, Weight::change), queue.name(),
          [&](Fields& out) { out.name("messages").integer(static_cast<std::int64_t>(messages)); });
}

void value_changed(const Exchange& cache, std::string_view key, std::string_view change) {
  emit_in(cache.host(), fmt::format("value.{}", change), Weight::change, cache.name(),
          [&](Fields& out) { out.name("key").text(key); });
}

void exchange_purged(const Exchange& exchange, std::string_view pattern, std::string_view part) {
  emit_in(exchange.host(), "exchange.purged", Weight::change, exchange.name(), [&](Fields& out) {
    out.name("pattern").text(pattern);
    if (!part.empty()) out.name("containing").text(part);
  });
}

}  // namespace leveret::events
