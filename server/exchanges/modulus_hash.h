#pragma once

#include <algorithm>
#include <boost/crc.hpp>
#include <tuple>

#include "server/exchanges/exchange_type.h"

namespace leveret {

// Sends each message down one binding, chosen by its routing key's hash modulo the number of bindings. The bindings are
// in the order of their destinations' names, so the choice is the same after a restart.
class ModulusHashExchange final : public KeylessExchangeType {
 public:
  void bind(const Binding& binding) override {
    bindings_.insert(std::ranges::upper_bound(bindings_, order_of(&binding), {}, order_of), &binding);
  }
  void unbind(const Binding& binding) override {
    const auto first_alike = std::ranges::lower_bound(bindings_, order_of(&binding), {}, order_of);
    bindings_.erase(std::find(first_alike, bindings_.end(), &binding));
  }
  void route(std::string_view key, const Message&, Matches& out) const override {
    if (bindings_.empty()) return;
    boost::crc_32_type hash;
    hash.process_bytes(key.data(), key.size());
    out.push_back(bindings_[hash.checksum() % bindings_.size()]);
  }
  [[nodiscard]] Basis basis() const override { return Basis::key; }

 private:
  static std::tuple<std::string_view, Destination::Kind, std::string_view> order_of(const Binding* binding) {
    return {binding->destination.name(), binding->destination.kind(), binding->key};
  }

  Matches bindings_;
};

}  // namespace leveret
