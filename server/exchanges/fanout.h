#pragma once

#include "server/exchanges/binding_list.h"

namespace leveret {

class FanoutExchange final : public KeylessExchangeType {
 public:
  void bind(const Binding& binding) override { bindings_.add(binding); }
  void unbind(const Binding& binding) override { bindings_.remove(binding); }
  void route(std::string_view, const Message&, Matches& out) const override { bindings_.append_to(out); }
  [[nodiscard]] Basis basis() const override { return Basis::nothing; }

 private:
  BindingList bindings_;
};

}  // namespace leveret
