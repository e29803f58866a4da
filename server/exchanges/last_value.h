#pragma once

#include "server/exchanges/direct.h"

namespace leveret {

// Routes like direct, keeps each key's last message, and gives it to each new binding of that key. The binding is
// made and the value sent in one step of the broker thread, so no update can fall between them or overtake.
class LastValueExchange final : public DirectExchange {
 public:
  explicit LastValueExchange(ExchangeHost& host) : host_(host), values_(host.kept_messages()) {}

  void on_message(std::string_view key, const MessagePtr& message) override { values_.put(key, message); }
  void on_new_binding(const Binding& binding) override;

 private:
  ExchangeHost& host_;
  MessageMap& values_;
};

}  // namespace leveret
