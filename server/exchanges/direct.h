#pragma once

#include "server/exchanges/binding_list.h"

namespace leveret {

class DirectExchange : public ExchangeType {
 public:
  void bind(const Binding& binding) final { by_key_[binding.key].add(binding); }

  void unbind(const Binding& binding) final {
    const auto found = by_key_.find(binding.key);
    found->second.remove(binding);
    if (found->second.empty()) by_key_.erase(found);
  }

  void route(std::string_view key, const Message&, Matches& out) const final {
    if (by_key_.empty()) return;
    if (const auto found = by_key_.find(key); found != by_key_.end()) found->second.append_to(out);
  }

 private:
  NameMap<BindingList> by_key_;
};

}  // namespace leveret
