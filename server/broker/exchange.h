#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <memory>
#include <optional>

#include "server/broker/binding.h"
#include "server/broker/definitions.h"
#include "server/broker/message_map.h"
#include "server/exchanges/exchange_type.h"

namespace leveret {

class VirtualHost;

// What all exchanges share, whatever their type: the definition, the bindings, and any kept messages.
class Exchange final : public Destination, public ExchangeHost {
 public:
  Exchange(VirtualHost& host, storage::Id id, ExchangeDefinition definition, const ExchangeFactory& make_type);
  ~Exchange();

  [[nodiscard]] const ExchangeDefinition& definition() const { return definition_; }
  [[nodiscard]] const std::string& name() const override { return definition_.name; }
  [[nodiscard]] bool is_default() const { return name().empty(); }
  [[nodiscard]] const std::optional<std::string>& alternate() const { return alternate_; }
  [[nodiscard]] ExchangeType& type() { return *type_; }

  void apply_policy();

  [[nodiscard]] protocol::TableView arguments() const override { return definition_.arguments.view(); }
  MessageMap& kept_messages() override { return kept_; }
  void send(const Binding& binding, const MessagePtr& message) override;

  // Null if an equal binding is already there.
  Binding* add_binding(std::unique_ptr<Binding> binding);
  [[nodiscard]] Binding* find_binding(const Binding& like) const;
  void remove_binding(const Binding& binding);
  [[nodiscard]] bool has_bindings() const { return !bindings_.empty(); }
  [[nodiscard]] std::vector<Binding*> bindings() const;

 private:
  struct SameBinding {
    using is_transparent = void;
    static std::size_t hash(const Binding& binding);
    static bool equal(const Binding& left, const Binding& right);
    std::size_t operator()(const auto& pointer) const { return hash(*pointer); }
    bool operator()(const auto& left, const auto& right) const { return equal(*left, *right); }
  };

  VirtualHost& host_;
  ExchangeDefinition definition_;
  std::optional<std::string> alternate_;
  MessageMap kept_;
  boost::unordered_flat_set<std::unique_ptr<Binding>, SameBinding, SameBinding> bindings_;
  std::unique_ptr<ExchangeType> type_;
};

}  // namespace leveret
