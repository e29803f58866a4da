#include "server/broker/virtual_host.h"

#include <fmt/core.h>

#include "server/broker/services.h"
#include "server/exchanges/built_in.h"
#include "storage/error.h"

namespace leveret {

VirtualHost::VirtualHost(Services& services, std::string name) : services_(services), name_(std::move(name)) {}

std::string VirtualHost::describe(std::string_view kind, std::string_view name) const {
  return fmt::format("{} '{}' in vhost '{}'", kind, name, name_);
}

Exchange& VirtualHost::add_exchange(ExchangeDefinition definition) {
  Exchange& exchange = insert_exchange(services_.store.next_id(), std::move(definition));
  services_.catalog.add(*this, exchange);
  return exchange;
}

Queue& VirtualHost::add_queue(QueueDefinition definition, QueueOwner* exclusive_owner) {
  Queue& queue = insert_queue(services_.store.next_id(), std::move(definition), exclusive_owner);
  services_.catalog.add(*this, queue);
  return queue;
}

void VirtualHost::add_standard_exchanges() {
  for (const auto& [name, type] : standard_exchanges) {
    if (find_exchange(name) == nullptr) add_exchange({.name = name, .type = type, .durable = true});
  }
}

void VirtualHost::remove_exchange(Exchange& exchange) {
  doomed_exchanges_.push_back(exchange.name());
  remove_doomed_exchanges();
}

void VirtualHost::remove_queue(Queue& queue) {
  const QueuePtr keep_alive(&queue);
  services_.catalog.remove(queue);
  remove_inbound_bindings(queue);
  queues_.erase(queue.name());
  queue.destroy();
  remove_doomed_exchanges();
}

protocol::MaybeError VirtualHost::bind(Exchange& source, Destination& destination, std::string_view key,
                                       protocol::TableView arguments) {
  if (auto error = source.type().check_binding(key, arguments)) return error;
  if (Binding* added = source.add_binding(std::make_unique<Binding>(source, destination, key, arguments))) {
    services_.catalog.add(*this, *added);
    source.type().on_new_binding(*added);
  }
  return std::nullopt;
}

void VirtualHost::unbind(Exchange& source, Destination& destination, std::string_view key,
                         protocol::TableView arguments) {
  if (Binding* binding = source.find_binding(Binding(source, destination, key, arguments))) remove_binding(*binding);
  remove_doomed_exchanges();
}

void VirtualHost::restore_exchange(storage::Id id, ExchangeDefinition definition) {
  if (!services_.exchange_types.contains(definition.type)) {
    throw storage::Error(fmt::format("stored {} is of type '{}', which this build lacks",
                                     describe("exchange", definition.name), definition.type));
  }
  insert_exchange(id, std::move(definition)).kept_messages().recover();
}

Queue& VirtualHost::restore_queue(storage::Id id, QueueDefinition definition) {
  return insert_queue(id, std::move(definition), nullptr);
}

Exchange& VirtualHost::insert_exchange(storage::Id id, ExchangeDefinition definition) {
  const ExchangeFactory& make_type = services_.exchange_types.at(definition.type);
  auto exchange = std::make_unique<Exchange>(*this, id, std::move(definition), make_type);
  Exchange& inserted = *exchange;
  exchanges_.emplace(inserted.name(), std::move(exchange));
  return inserted;
}

Queue& VirtualHost::insert_queue(storage::Id id, QueueDefinition definition, QueueOwner* exclusive_owner) {
  const QueuePtr queue(new Queue(*this, id, std::move(definition), exclusive_owner));
  return *queues_.emplace(queue->name(), queue).first->second;
}

void VirtualHost::remove_binding(Binding& binding) {
  Exchange& source = binding.source;
  services_.catalog.remove(binding);
  source.remove_binding(binding);
  if (source.definition().auto_delete && !source.has_bindings()) doomed_exchanges_.push_back(source.name());
}

void VirtualHost::remove_inbound_bindings(Destination& destination) {
  auto& bindings = destination.inbound_bindings();
  while (!bindings.empty()) remove_binding(bindings.front());
}

void VirtualHost::remove_doomed_exchanges() {
  while (!doomed_exchanges_.empty()) {
    const std::string name = std::move(doomed_exchanges_.back());
    doomed_exchanges_.pop_back();
    Exchange* exchange = find_exchange(name);
    if (exchange == nullptr) continue;
    for (Binding* binding : exchange->bindings()) remove_binding(*binding);
    remove_inbound_bindings(*exchange);
    exchange->kept_messages().erase_from_disk();
    services_.catalog.remove(*exchange);
    exchanges_.erase(name);
  }
}

}  // namespace leveret
