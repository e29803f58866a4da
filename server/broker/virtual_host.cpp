#include "server/broker/virtual_host.h"

#include <fmt/core.h>

#include "server/broker/services.h"
#include "server/exchanges/built_in.h"
#include "storage/error.h"

namespace leveret {

VirtualHost::VirtualHost(Services& services, storage::Id id, HostDefinition definition)
    : services_(services), id_(id), definition_(std::move(definition)) {}

std::string VirtualHost::describe(std::string_view kind, std::string_view name) const {
  return fmt::format("{} '{}' in vhost '{}'", kind, name, definition_.name);
}

void VirtualHost::redefine(HostDefinition definition) {
  definition_ = std::move(definition);
  services_.catalog.add(*this);
}

void VirtualHost::put_policies(std::vector<Policy> policies) {
  for (Policy& policy : policies) {
    const Policy* replaced = policies_.find(policy.name);
    policy.id = replaced != nullptr ? replaced->id : services_.store.next_id();
    services_.catalog.add(*this, policy);
    policies_.put(std::move(policy));
  }
  apply_policies();
}

void VirtualHost::remove_policy(const Policy& policy) {
  services_.catalog.remove(policy);
  policies_.erase(policy);
  apply_policies();
}

void VirtualHost::apply_policies() {
  for (const auto& [name, queue] : queues_) queue->apply_policy();
  for (const auto& [name, exchange] : exchanges_) exchange->apply_policy();
}

protocol::MaybeError VirtualHost::check_exchange(const ExchangeDefinition& definition) {
  if (auto error = check_exchange_type(definition.type)) return error;
  if (const auto alternate = definition.arguments.view().find("alternate-exchange");
      alternate && !alternate->as_text()) {
    return wrong_argument_type("alternate-exchange", alternate->type, describe("exchange", definition.name));
  }
  return trial_exchange(definition)->type().check_declaration();
}

protocol::MaybeError VirtualHost::check_exchange_type(std::string_view type) const {
  if (services_.exchange_types.contains(type)) return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed, "unknown exchange type '{}'", type);
}

std::unique_ptr<Exchange> VirtualHost::trial_exchange(ExchangeDefinition definition) {
  const ExchangeFactory& make_type = services_.exchange_types.at(definition.type);
  return std::make_unique<Exchange>(*this, storage::Id{0}, std::move(definition), make_type);
}

Exchange& VirtualHost::add_exchange(ExchangeDefinition definition) {
  Exchange& exchange = insert_exchange(services_.store.next_id(), std::move(definition));
  services_.catalog.add(*this, exchange);
  return exchange;
}

Queue& VirtualHost::add_queue(QueueDefinition definition, QueueOwner* exclusive_owner) {
  Queue& queue = insert_queue(services_.store.next_id(), std::move(definition), exclusive_owner);
  services_.catalog.add(*this, queue);
  services_.statistics.queues_created.add(services_.now);
  return queue;
}

void VirtualHost::add_standard_exchanges() {
  for (const StandardExchange& standard : standard_exchanges) add_exchange(standard.definition());
}

void VirtualHost::remove_exchange(Exchange& exchange) {
  doomed_exchanges_.push_back(exchange.name());
  remove_doomed_exchanges();
}

void VirtualHost::remove_queue(Queue& queue) {
  const QueuePtr keep_alive(&queue);
  services_.catalog.remove(queue);
  remove_inbound_bindings(queue);
  if (Exchange* by_name = find_exchange("")) by_name->forget_routes();
  queues_.erase(queue.name());
  queue.SetHook<ByName>::unlink();
  queue.destroy();
  services_.statistics.queues_deleted.add(services_.now);
  remove_doomed_exchanges();
}

void VirtualHost::remove_everything() {
  while (!queues_by_name_.empty()) remove_queue(static_cast<Queue&>(*queues_by_name_.begin()));
  while (!exchanges_by_name_.empty()) remove_exchange(static_cast<Exchange&>(*exchanges_by_name_.begin()));
  while (!policies_.all().empty()) remove_policy(*policies_.all().begin());
}

Binding* VirtualHost::bind(Exchange& source, Destination& destination, std::string_view key,
                           protocol::TableView arguments) {
  auto made = std::make_unique<Binding>(source, destination, key, arguments);
  made->is_kept = source.type().keeps_binding(arguments);
  made->is_finished = false;
  const auto [binding, is_new] = source.add_binding(std::move(made));
  if (!is_new || !source.type().on_new_binding(binding)) return binding.is_finished ? nullptr : &binding;
  source.finish(binding);
  return nullptr;
}

void VirtualHost::unbind(Binding& binding) {
  remove_binding(binding);
  remove_doomed_exchanges();
}

Exchange& VirtualHost::restore_exchange(storage::Id id, ExchangeDefinition definition) {
  if (!services_.exchange_types.contains(definition.type)) {
    throw storage::Error(fmt::format("stored {} is of type '{}', which this build lacks",
                                     describe("exchange", definition.name), definition.type));
  }
  Exchange& exchange = insert_exchange(id, std::move(definition));
  exchange.recover();
  return exchange;
}

Queue& VirtualHost::restore_queue(storage::Id id, QueueDefinition definition) {
  Queue& queue = insert_queue(id, std::move(definition), nullptr);
  queue.recover();
  return queue;
}

Exchange& VirtualHost::insert_exchange(storage::Id id, ExchangeDefinition definition) {
  const ExchangeFactory& make_type = services_.exchange_types.at(definition.type);
  auto exchange = std::make_unique<Exchange>(*this, id, std::move(definition), make_type);
  Exchange& inserted = *exchange;
  exchanges_.emplace(inserted.name(), std::move(exchange));
  exchanges_by_name_.insert(inserted);
  return inserted;
}

Queue& VirtualHost::insert_queue(storage::Id id, QueueDefinition definition, QueueOwner* exclusive_owner) {
  const QueuePtr queue(new Queue(*this, id, std::move(definition), exclusive_owner));
  queues_by_name_.insert(*queue);
  return *queues_.emplace(queue->name(), queue).first->second;
}

void VirtualHost::remove_binding(Binding& binding) {
  Exchange& source = binding.source;
  const bool was_kept = binding.is_kept;
  services_.catalog.remove(binding);
  source.remove_binding(binding);
  if (was_kept && source.definition().auto_delete && !source.has_bindings()) doomed_exchanges_.push_back(source.name());
}

void VirtualHost::remove_inbound_bindings(Destination& destination) {
  auto& bindings = destination.inbound_bindings();
  while (!bindings.empty()) remove_binding(*bindings.begin());
}

void VirtualHost::remove_doomed_exchanges() {
  while (!doomed_exchanges_.empty()) {
    const std::string name = std::move(doomed_exchanges_.back());
    doomed_exchanges_.pop_back();
    Exchange* exchange = find_exchange(name);
    if (exchange == nullptr) continue;
    while (exchange->has_bindings()) remove_binding(*exchange->bindings().begin());
    remove_inbound_bindings(*exchange);
    exchange->erase_messages();
    services_.catalog.remove(*exchange);
    exchanges_.erase(name);
  }
}

}  // namespace leveret
