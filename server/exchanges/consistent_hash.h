#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "protocol/properties.h"
#include "server/exchanges/exchange_type.h"

namespace leveret {

// Sends each message down one binding, chosen by a hash of its routing key, or of the header or property that the
// exchange names. A binding's key is its weight.
//
// This is rendezvous hashing: each destination draws a score from its name and the hash, and the best wins. So the
// choice is the same after a restart, and a binding that comes or goes moves only the keys that it gains or had.
class ConsistentHashExchange final : public KeylessExchangeType {
 public:
  explicit ConsistentHashExchange(ExchangeHost& host);

  void bind(const Binding& binding) override;
  void unbind(const Binding& binding) override;
  void route(std::string_view key, const Message& message, Matches& out) const override;
  [[nodiscard]] bool routes_by_headers() const override { return header_.has_value(); }
  [[nodiscard]] protocol::MaybeError check_declaration() const override;
  [[nodiscard]] protocol::MaybeError check_binding(std::string_view key, protocol::TableView arguments) const override;

 private:
  struct Candidate {
    const Binding* binding;
    std::uint64_t seed;
    double weight;
  };

  [[nodiscard]] std::uint64_t hash_of(const Message& message) const;

  std::optional<protocol::FieldValue> header_;
  std::optional<protocol::FieldValue> property_name_;
  std::optional<protocol::Property> property_;
  std::vector<Candidate> candidates_;
};

}  // namespace leveret
