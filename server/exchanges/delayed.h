#pragma once

#include <memory>

#include "server/exchanges/exchange_type.h"

namespace leveret {

// x-delayed-message: delays a message for the milliseconds in its x-delay header. It then routes the message as the
// type in x-delayed-type does, using the bindings that exist at that time.
class DelayedExchange final : public ExchangeType {
 public:
  explicit DelayedExchange(ExchangeHost& host);

  void bind(const Binding& binding) override { matcher_->bind(binding); }
  void unbind(const Binding& binding) override { matcher_->unbind(binding); }
  void route(std::string_view key, const Message& message, Matches& out) const override {
    matcher_->route(key, message, out);
  }
  [[nodiscard]] bool routes_by_headers() const override { return matcher_ && matcher_->routes_by_headers(); }
  [[nodiscard]] protocol::MaybeError check_declaration() const override;
  [[nodiscard]] protocol::MaybeError check_redeclaration(protocol::TableView arguments) const override;
  [[nodiscard]] protocol::MaybeError check_binding(std::string_view key, protocol::TableView arguments) const override {
    return matcher_ ? matcher_->check_binding(key, arguments) : std::nullopt;
  }
  void on_arrival(Arrival& arrival) override;
  [[nodiscard]] bool has_topic_keys() const override { return matcher_ && matcher_->has_topic_keys(); }
  [[nodiscard]] bool delays(const Message& message) const override;
  [[nodiscard]] bool may_delay() const override { return true; }

 private:
  ExchangeHost& host_;
  std::unique_ptr<ExchangeType> matcher_;  // Null only if the declaration is refused.
};

}  // namespace leveret
