#pragma once

#include <random>

#include "server/exchanges/binding_list.h"

namespace leveret {

// Sends each message down one binding, chosen at random. Keys count for nothing.
class RandomExchange final : public KeylessExchangeType {
 public:
  void bind(const Binding& binding) override { bindings_.add(binding); }
  void unbind(const Binding& binding) override { bindings_.remove(binding); }
  void route(std::string_view, const Message&, Matches& out) const override {
    if (bindings_.empty()) return;
    out.push_back(bindings_.at(std::uniform_int_distribution<std::size_t>(0, bindings_.size() - 1)(random_)));
  }

 private:
  BindingList bindings_;
  mutable std::minstd_rand random_{std::random_device()()};
};

}  // namespace leveret
