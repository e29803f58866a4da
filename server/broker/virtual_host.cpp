#include "server/broker/virtual_host.h"

#include <fmt/core.h>

#include "server/base/log.h"
#include "server/broker/broker.h"
#include "server/broker/removal.h"
#include "server/broker/topology_events.h"
#include "server/broker/trace.h"
#include "server/exchanges/built_in.h"
#include "server/topology/reply_address.h"
#include "storage/error.h"

namespace leveret {

namespace {

void apply_policy_to(Exchange& exchange) { exchange.apply_policy(); }

void apply_policy_to(Queue& queue) {
  const std::size_t before = queue.settings().policy_hash;
  queue.apply_policy();
  if (queue.settings().policy_hash != before) events::queue_policy_changed(queue);
}

// Sets `next` to the name to continue from. At the end it sets `next` to nullopt and returns true.
template <typename T>
bool apply_policies_from(DestinationsByName& all, std::optional<std::string>& next, Slice& slice) {
  if (!next) return true;
  auto each = all.lower_bound(*next, NameOrder());
  for (; each != all.end() && slice.take_step(); ++each) apply_policy_to(static_cast<T&>(*each));
  next = each != all.end() ? std::optional(each->name()) : std::nullopt;
  return !next;
}

}  // namespace

VirtualHost::VirtualHost(Broker& broker, storage::Id id, HostDefinition definition)
    : broker_(broker),
      dead_letters_(broker.dead_letters_),
      id_(id),
      definition_(std::move(definition)),
      router_(*this, broker.scheduler(), broker.route_cache_, broker.statistics()) {}

std::string VirtualHost::describe(std::string_view kind, std::string_view name) const {
  return fmt::format("{} '{}' in vhost '{}'", kind, name, definition_.name);
}

void VirtualHost::redefine(HostDefinition definition) {
  if (definition == definition_) return;
  definition_ = std::move(definition);
  broker_.catalog().add(*this);
  events::host_changed(*this, "updated");
}

void VirtualHost::set_limits(TenantLimits limits) {
  if (limits == quota_.limits()) return;
  quota_.set_limits(std::move(limits));
  broker_.catalog().add(*this);
  events::host_limits_changed(*this);
}

void VirtualHost::set_tracing(bool is_on) {
  if (std::exchange(is_tracing_, is_on) != is_on) events::host_changed(*this, "updated");
}

void VirtualHost::put_policies(std::vector<Policy> policies) {
  for (Policy& policy : policies) {
    const Policy* replaced = policies_like(policy).find(policy.name);
    policy.id = replaced != nullptr ? replaced->id : broker_.store().next_id();
    broker_.catalog().add(*this, policy);
    events::policy_set(*this, policy);
    policies_like(policy).put(std::move(policy));
  }
  apply_policies();
}

void VirtualHost::remove_policy(const Policy& policy) {
  broker_.catalog().remove(policy);
  events::policy_cleared(*this, policy);
  policies_like(policy).erase(policy);
  apply_policies();
}

// Overlapping jobs share one walk, which each change restarts, so no job ends before its change applies everywhere.
void VirtualHost::apply_policies() {
  next_queue_for_policies_ = next_exchange_for_policies_ = "";
  broker_.jobs().run(
      [this](Slice& slice) {
        return apply_policies_from<Queue>(queues_by_name_, next_queue_for_policies_, slice) &&
               apply_policies_from<Exchange>(exchanges_by_name_, next_exchange_for_policies_, slice);
      },
      {.uses = this});
}

protocol::MaybeError VirtualHost::check_exchange(const ExchangeDefinition& definition) {
  if (auto error = check_exchange_type(definition.type)) return error;
  if (const auto alternate = definition.arguments.view().find("alternate-exchange");
      alternate && !alternate->as_text()) {
    return wrong_argument_type("alternate-exchange", alternate->type, describe("exchange", definition.name));
  }
  return dry_run_exchange(definition)->type().check_declaration();
}

protocol::MaybeError VirtualHost::check_exchange_type(std::string_view type) const {
  if (broker_.exchange_types().contains(type)) return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed, "unknown exchange type '{}'", type);
}

std::unique_ptr<Exchange> VirtualHost::dry_run_exchange(ExchangeDefinition definition) {
  const ExchangeFactory& make_type = broker_.exchange_types().at(definition.type);
  return std::make_unique<Exchange>(*this, storage::Id{0}, std::move(definition), make_type);
}

Exchange& VirtualHost::add_exchange(ExchangeDefinition definition) {
  Exchange& exchange = insert_exchange(broker_.store().next_id(), std::move(definition));
  broker_.catalog().add(*this, exchange);
  events::exchange_created(exchange);
  return exchange;
}

Queue& VirtualHost::add_queue(QueueDefinition definition, QueueOwner* exclusive_owner) {
  Queue& queue = insert_queue(broker_.store().next_id(), std::move(definition), exclusive_owner);
  broker_.catalog().add(*this, queue);
  broker_.statistics().queues_created.add(broker_.now());
  events::queue_created(queue);
  if (queue.settings().is_quorum && !broker_.store().is_replicated() &&
      !std::exchange(broker_.has_warned_of_one_copy_, true))
    log::warning("quorum {} has one copy, since this broker is a single node; this is logged once",
                 describe("queue", queue.name()));
  return queue;
}

void VirtualHost::add_standard_exchanges() {
  for (const StandardExchange& standard : standard_exchanges) {
    if (standard.is_in(name()) && find_exchange(standard.name) == nullptr) add_exchange(standard.definition());
  }
  for (const auto& [provided, definition] : broker_.provided_exchanges()) {
    if (find_exchange(provided) == nullptr) add_exchange(definition);
  }
}

void VirtualHost::remove_exchange(Exchange& exchange) {
  Removal removal(*this);
  removal.add(exchange);
  std::move(removal).start();
}

void VirtualHost::remove_queue(Queue& queue) {
  Removal removal(*this);
  removal.add(queue);
  std::move(removal).start();
}

void VirtualHost::remove_queues(QueueOwner& owner) {
  Removal removal(*this);
  while (!owner.empty()) {
    Queue& queue = owner.back();
    queue.disown();
    removal.add(queue);
  }
  std::move(removal).start();
}

void VirtualHost::erase(Exchange& exchange) {
  broker_.catalog().remove(exchange);
  broker_.statistics().deleted_caches += exchange.type().update_counts();
  exchanges_.erase(exchanges_.find(exchange.name()));
}

void VirtualHost::erase(Queue& queue) {
  broker_.catalog().remove(queue);
  if (Exchange* by_name = find_exchange("")) by_name->invalidate_routes();
  queue.SetHook<ByName>::unlink();
  queue.destroy();
  if (!is_reply_address(queue.name())) --quota_.queues;
  queues_.erase(queues_.find(queue.name()));
  broker_.statistics().queues_deleted.add(broker_.now());
}

Binding* VirtualHost::bind(Exchange& source, Destination& destination, std::string_view key,
                           protocol::TableView arguments, Binder binder) {
  auto made = std::make_unique<Binding>(source, destination, key, arguments);
  made->is_kept = source.type().keeps_binding(arguments);
  made->is_finished = false;
  const auto [binding, is_new] = source.add_binding(std::move(made));
  if (is_new && source.type().on_new_binding(binding)) {
    source.finish(binding);
    return nullptr;
  }
  if (!binding.is_finished) return &binding;
  if (binder == Binder::client) source.type().on_repeated_binding(binding);
  return nullptr;
}

void VirtualHost::unbind(Binding& binding) {
  Removal removal(*this);
  removal.remove(binding);
  std::move(removal).start();
}

Exchange& VirtualHost::restore_exchange(storage::Id id, ExchangeDefinition definition) {
  if (!broker_.exchange_types().contains(definition.type)) {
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
  const ExchangeFactory& make_type = broker_.exchange_types().at(definition.type);
  auto exchange = std::make_unique<Exchange>(*this, id, std::move(definition), make_type);
  Exchange& inserted = *exchange;
  exchanges_.emplace(inserted.name(), std::move(exchange));
  exchanges_by_name_.insert(inserted);
  return inserted;
}

Queue& VirtualHost::insert_queue(storage::Id id, QueueDefinition definition, QueueOwner* exclusive_owner) {
  const QueuePtr queue(new Queue(*this, id, std::move(definition), exclusive_owner));
  queues_by_name_.insert(*queue);
  if (!is_reply_address(queue->name())) ++quota_.queues;
  return *queues_.emplace(queue->name(), queue).first->second;
}

PagingContext& VirtualHost::paging() { return broker_.paging(); }

Losses& VirtualHost::all_losses() { return broker_.statistics().losses; }

void VirtualHost::trace_drop(const Queue& queue, const Message& message, DropReason reason) {
  trace::drop(queue, message, reason);
}

bool VirtualHost::is_durable_cache(std::string_view exchange) const {
  Exchange* cache = find_exchange(exchange);
  return cache != nullptr && cache->is_stored() && cache->keeps_values();
}

double VirtualHost::random_fraction() { return std::uniform_real_distribution()(broker_.jitter_); }

void VirtualHost::add_dead_letter(Queue& source, MessagePtr message, DeathReason reason) {
  dead_letters_.add(source, std::move(message), reason);
}

void VirtualHost::route_dead_letters() { dead_letters_.route_added(); }

void VirtualHost::route_dead_letter(Queue& source, const MessagePtr& message, DeathReason reason) {
  dead_letters_.route(source, message, reason);
}

OfferResult VirtualHost::offer_dead_letter(Queue& source, const Message& message, DeathReason reason) {
  const PublishResult result = dead_letters_.offer(source, message, reason, false);
  if (result.is_taken()) return OfferResult::taken;
  return result.conflicts ? OfferResult::conflict : OfferResult::route_stuck;
}

std::optional<RouteBasis> VirtualHost::dead_letter_basis(const Queue& source) const {
  return DeadLetterRouter::basis_of(source);
}

}  // namespace leveret
