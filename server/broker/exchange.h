#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>
#include <optional>

#include "server/base/meter.h"
#include "server/base/scheduler.h"
#include "server/base/timers.h"
#include "server/broker/route_cache.h"
#include "server/exchanges/exchange_type.h"
#include "server/paging/message_map.h"
#include "server/topology/binding.h"
#include "server/topology/definitions.h"

namespace leveret {

class DelayedMessages;
class PagedBacklog;
class VirtualHost;

// What all exchanges share, whatever their type: the definition, the bindings, and any kept messages.
class Exchange final : public Destination, public ExchangeHost, private Followup, private Timer {
 public:
  // Counts the messages that arrived, and the destinations that they were sent on to.
  struct Flow {
    Meter in;
    Meter out;
  };

  Exchange(VirtualHost& host, storage::Id id, ExchangeDefinition definition, const ExchangeFactory& make_type);
  ~Exchange();

  [[nodiscard]] const ExchangeDefinition& definition() const { return definition_; }
  [[nodiscard]] const std::string& name() const override { return definition_.name; }
  [[nodiscard]] VirtualHost& host() const { return host_; }
  [[nodiscard]] Flow& flow() { return flow_; }
  [[nodiscard]] bool is_default() const { return name().empty(); }
  [[nodiscard]] const std::optional<std::string>& alternate() const { return alternate_; }
  [[nodiscard]] bool keeps_values() const { return keeps_values_; }
  [[nodiscard]] ExchangeType& type() { return *type_; }
  [[nodiscard]] const ExchangeType& type() const { return *type_; }
  // Returns RouteCache::uncacheable if the exchange's routes cannot be cached.
  [[nodiscard]] RouteCache::BindingsVersion bindings_version() const { return bindings_version_; }
  // Returns the key under which the message's route is cached.
  [[nodiscard]] std::string_view route_key(std::string_view routing_key) const {
    return ignores_keys_ ? std::string_view() : routing_key;
  }
  void invalidate_routes();
  // Visits this exchange, and each that its bindings and alternate lead to, until `visit` returns false.
  void for_each_reachable(const std::function<bool(const Exchange&)>& visit) const;

  [[nodiscard]] protocol::MaybeError check_redeclaration(const ExchangeDefinition& received) const;
  void apply_policy();
  void recover();

  // Deletes a last value at an operator's request. Requires a type that keeps values.
  void delete_value(const KeptMessage& entry);
  // Discards some of the exchange's kept or delayed messages. Returns true when none is left.
  [[nodiscard]] bool erase_some_messages();
  // Returns the messages that the exchange's type has delayed. The list is created on first use.
  [[nodiscard]] PagedBacklog& delayed_messages();

  [[nodiscard]] std::string subject() const override;
  [[nodiscard]] TimePoint now() const override;

  [[nodiscard]] protocol::TableView arguments() const override { return definition_.arguments.view(); }
  [[nodiscard]] protocol::TableView policy() const override;
  MessageMap& kept_messages() override { return kept_; }
  MessageMap& kept_deletions() override;
  MessageLog& kept_log() override;
  [[nodiscard]] std::string stored_state() const override;
  void store_state(std::string bytes) override;
  void reply(const MessagePtr& message) override;
  void send(const Binding& binding, const MessagePtr& message) override;
  void publish(const MessagePtr& message) override;
  void finish(const Binding& binding) override;
  void follow_up() override;
  void wake_by(TimePoint time) override;
  [[nodiscard]] Slice start_slice() override;

  // Returns the added binding and true. If an equal binding exists, returns that binding and false.
  std::pair<Binding&, bool> add_binding(std::unique_ptr<Binding> binding);
  [[nodiscard]] Binding* find_binding(const Binding& like) const;
  void remove_binding(Binding& binding);
  [[nodiscard]] std::size_t binding_count() const { return bindings_.size(); }
  [[nodiscard]] bool has_bindings() const { return !bindings_.empty(); }
  // Whether the exchange is auto-delete, its last binding has gone, and no read of it is still running.
  [[nodiscard]] bool is_abandoned() const {
    return definition_.auto_delete && has_lost_binding_ && !has_bindings() && !is_being_removed();
  }
  [[nodiscard]] OutboundBindings& bindings() { return bindings_in_order_; }

 private:
  struct SameBinding {
    using is_transparent = void;
    static std::size_t hash(const Binding& binding);
    static bool equal(const Binding& left, const Binding& right);
    std::size_t operator()(const auto& pointer) const { return hash(*pointer); }
    bool operator()(const auto& left, const auto& right) const { return equal(*left, *right); }
  };

  void choose_alternate();
  [[nodiscard]] storage::Key state_key() const { return {storage::Space::exchange_state, id()}; }
  void on_due(TimePoint) override { type_->on_wake(); }
  void on_follow_up() override;

  VirtualHost& host_;
  Scheduler& scheduler_;
  ExchangeDefinition definition_;
  std::optional<std::string> alternate_;
  MessageMap kept_;
  // These three are null until they are needed.
  std::unique_ptr<MessageMap> deletions_;
  std::unique_ptr<MessageLog> log_;
  std::unique_ptr<DelayedMessages> delayed_;
  boost::unordered_flat_set<std::unique_ptr<Binding>, SameBinding, SameBinding> bindings_;
  OutboundBindings bindings_in_order_;
  boost::unordered_flat_map<const Destination*, std::size_t> bindings_per_exchange_;
  std::unique_ptr<ExchangeType> type_;
  Flow flow_;
  RouteCache::BindingsVersion bindings_version_ = RouteCache::uncacheable;
  bool keeps_values_;
  bool ignores_keys_ = false;
  bool has_lost_binding_ = false;
};

}  // namespace leveret
