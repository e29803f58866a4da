#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "server/base/name_map.h"
#include "server/broker/deferred_publisher.h"
#include "server/broker/exchange.h"
#include "server/broker/quota.h"
#include "server/broker/router.h"
#include "server/queues/queue.h"
#include "server/topology/policies.h"

namespace leveret {

class Broker;
class DeadLetterRouter;

struct NameOrder {
  bool operator()(const Destination& left, const Destination& right) const { return left.name() < right.name(); }
  bool operator()(const Destination& left, std::string_view right) const { return left.name() < right; }
};
using DestinationsByName = OrderedSet<Destination, ByName, NameOrder>;

// A namespace of exchanges, queues and the bindings between them. Every change to a durable one goes to the catalog.
// What a particular client may do is checked before it gets here.
class VirtualHost final : public QueueHost {
 public:
  VirtualHost(Broker& broker, storage::Id id, HostDefinition definition);

  [[nodiscard]] storage::Id id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return definition_.name; }
  [[nodiscard]] const HostDefinition& definition() const { return definition_; }
  [[nodiscard]] const Policies& policies(Policy::Kind kind = Policy::Kind::regular) const {
    return policies_.at(static_cast<std::size_t>(kind));
  }
  [[nodiscard]] Quota& quota() { return quota_; }
  [[nodiscard]] const Quota& quota() const { return quota_; }
  [[nodiscard]] Usage& usage() override { return quota_.queued; }
  [[nodiscard]] DeferredPublisher& deferred_publisher() { return deferred_publisher_; }
  [[nodiscard]] Broker& broker() const { return broker_; }
  [[nodiscard]] PagingContext& paging() override;
  [[nodiscard]] const DeadLetterRouter& dead_letters() const { return dead_letters_; }
  [[nodiscard]] Router& router() { return router_; }
  [[nodiscard]] Traffic& traffic() { return traffic_; }
  [[nodiscard]] DestinationsByName& queues() { return queues_by_name_; }
  [[nodiscard]] DestinationsByName& exchanges() { return exchanges_by_name_; }
  [[nodiscard]] std::size_t exchange_count() const { return exchanges_.size(); }
  [[nodiscard]] std::string describe(std::string_view kind, std::string_view name) const override;

  [[nodiscard]] Exchange* find_exchange(std::string_view name) const {
    const auto found = exchanges_.find(name);
    return found != exchanges_.end() ? found->second.get() : nullptr;
  }
  [[nodiscard]] Queue* find_queue(std::string_view name) const {
    const auto found = queues_.find(name);
    return found != queues_.end() ? found->second.get() : nullptr;
  }

  // Requires that `definition` has this virtual host's name.
  void redefine(HostDefinition definition);
  void set_limits(TenantLimits limits);
  // Tracing is not stored, so it ends with the broker.
  void set_tracing(bool is_on);
  // A policy replaces any other of its name and kind. Both functions start a job that updates existing queues and
  // exchanges.
  void put_policies(std::vector<Policy> policies);
  void remove_policy(const Policy& policy);

  // Returns an error if an exchange could not be declared with this definition.
  [[nodiscard]] protocol::MaybeError check_exchange(const ExchangeDefinition& definition);
  [[nodiscard]] protocol::MaybeError check_exchange_type(std::string_view type) const;
  // Returns an exchange that is outside the topology. Its only use is to ask its type what it would accept.
  [[nodiscard]] std::unique_ptr<Exchange> dry_run_exchange(ExchangeDefinition definition);

  // These require that the name is free, and that the definition has passed its check.
  Exchange& add_exchange(ExchangeDefinition definition);
  Queue& add_queue(QueueDefinition definition, QueueOwner* exclusive_owner);
  // Adds those of the default and amq.* exchanges that the virtual host lacks.
  void add_standard_exchanges();

  // Each starts a Removal, which may have yet to finish when this returns.
  void remove_exchange(Exchange& exchange);
  void remove_queue(Queue& queue) override;
  void remove_queues(QueueOwner& owner);
  // A Removal calls these once the exchange or queue has no binding left.
  void erase(Exchange& exchange);
  void erase(Queue& queue);

  // Whether a job is emptying the virtual host. If so, it takes no new connections.
  [[nodiscard]] bool is_being_removed() const { return being_removed_; }
  void mark_being_removed() { being_removed_ = true; }

  // Definitions repeat their bindings at every load, so an exchange type is told only of a client's repeated binding.
  enum class Binder : std::uint8_t { client, definitions };
  // Requires that the source's type has accepted the binding. Returns the binding if it is unfinished, or else null.
  static Binding* bind(Exchange& source, Destination& destination, std::string_view key, protocol::TableView arguments,
                       Binder binder = Binder::client);
  void unbind(Binding& binding);

  void route_dead_letters() override;

  // The catalog calls these during recovery.
  void restore_policy(Policy policy) { policies_like(policy).put(std::move(policy)); }
  Exchange& restore_exchange(storage::Id id, ExchangeDefinition definition);
  Queue& restore_queue(storage::Id id, QueueDefinition definition);

 private:
  Exchange& insert_exchange(storage::Id id, ExchangeDefinition definition);
  Queue& insert_queue(storage::Id id, QueueDefinition definition, QueueOwner* exclusive_owner);
  [[nodiscard]] Policies& policies_like(const Policy& policy) {
    return policies_.at(static_cast<std::size_t>(policy.kind));
  }
  void apply_policies();

  [[nodiscard]] Losses& all_losses() override;
  void trace_drop(const Queue& queue, const Message& message, DropReason reason) override;
  [[nodiscard]] QueueSettings settings_of(const QueueDefinition& definition) const override {
    return policies().settings_of(definition, policies(Policy::Kind::operators).for_queue(definition));
  }
  [[nodiscard]] bool is_durable_cache(std::string_view exchange) const override;
  [[nodiscard]] double random_fraction() override;
  void add_dead_letter(Queue& source, MessagePtr message, DeathReason reason) override;
  void route_dead_letter(Queue& source, const MessagePtr& message, DeathReason reason) override;
  [[nodiscard]] OfferResult offer_dead_letter(Queue& source, const Message& message, DeathReason reason) override;
  [[nodiscard]] std::optional<RouteBasis> dead_letter_basis(const Queue& source) const override;

  Broker& broker_;
  DeadLetterRouter& dead_letters_;
  storage::Id id_;
  HostDefinition definition_;
  std::array<Policies, 2> policies_;  // By Policy::Kind.
  Quota quota_{*this};
  DeferredPublisher deferred_publisher_{*this};
  Router router_;
  Traffic traffic_;
  DestinationsByName queues_by_name_;
  DestinationsByName exchanges_by_name_;
  NameMap<QueuePtr> queues_;
  NameMap<std::unique_ptr<Exchange>> exchanges_;
  std::optional<std::string> next_queue_for_policies_;
  std::optional<std::string> next_exchange_for_policies_;
  bool being_removed_ = false;
};

// The broker makes every queue with a virtual host as its host.
[[nodiscard]] inline VirtualHost& host_of(const Queue& queue) { return static_cast<VirtualHost&>(queue.host()); }

}  // namespace leveret
