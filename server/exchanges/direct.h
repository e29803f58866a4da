#pragma once

#include "server/exchanges/binding_list.h"

namespace leveret {

class DirectExchange final : public ExchangeType {
 public:
  void bind(const Binding& binding) override { by_key_[binding.key].add(binding); }

  void unbind(const Binding& binding) override {
    const auto found = by_key_.find(binding.key);
    found->second.remove(binding);
    if (found->second.empty()) by_key_.erase(found);
  }

  void route(std::string_view key, const Message&, Matches& out) const override { match(key, out); }
  [[nodiscard]] Basis basis() const override { return Basis::key; }
  void match(std::string_view key, Matches& out) const {
    if (by_key_.empty()) return;
    if (const auto found = by_key_.find(key); found != by_key_.end()) found->second.append_to(out);
  }

 private:
  NameMap<BindingList> by_key_;
};

}  // namespace leveret
