#pragma once

#include "server/exchanges/binding_list.h"

namespace leveret {

// Matches a message's headers against each binding's arguments, under the binding's `x-match` rule.
class HeadersExchange final : public KeylessExchangeType {
 public:
  void bind(const Binding& binding) override { bindings_.add(binding); }
  void unbind(const Binding& binding) override { bindings_.remove(binding); }
  void route(std::string_view key, const Message& message, Matches& out) const override;
  [[nodiscard]] bool routes_by_headers() const override { return true; }
  [[nodiscard]] protocol::MaybeError check_binding(std::string_view key, protocol::TableView arguments) const override;

 private:
  BindingList bindings_;
  mutable std::vector<protocol::Field> sorted_headers_;
};

}  // namespace leveret
