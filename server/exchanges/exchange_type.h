#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "protocol/error.h"
#include "server/broker/binding.h"
#include "server/broker/message.h"
#include "server/broker/message_map.h"
#include "server/broker/name_map.h"

// The interface for exchange types; docs/exchange-types.md shows how to write one. Every call is on the broker thread.
namespace leveret {

using Matches = std::vector<const Binding*>;

// One exchange's way of matching. Duplicate bindings, CC and BCC keys, hops between exchanges, alternate exchanges
// and one copy per queue are handled outside it.
class ExchangeType {
 public:
  virtual ~ExchangeType() = default;

  // The caller owns `binding`, binds it once, and keeps it at one address until it is unbound.
  virtual void bind(const Binding& binding) = 0;
  virtual void unbind(const Binding& binding) = 0;
  // Appends to `out`. Called once for each of the message's routing keys.
  virtual void route(std::string_view key, const Message& message, Matches& out) const = 0;

  // May refuse a declaration, for its arguments. The type is made for this call alone, and then again to be used.
  [[nodiscard]] virtual protocol::MaybeError check_declaration() const { return std::nullopt; }
  // May refuse a client's binding before it is made.
  [[nodiscard]] virtual protocol::MaybeError check_binding(std::string_view /*key*/,
                                                           protocol::TableView /*arguments*/) const {
    return std::nullopt;
  }
  // Called after bind() when a client has made the binding, and before it is told so; not when one is recovered.
  virtual void on_new_binding(const Binding& /*binding*/) {}
  // Called before each route().
  virtual void on_message(std::string_view /*key*/, const MessagePtr& /*message*/) {}
};

// A type's handle on the broker. It outlives the type.
class ExchangeHost {
 public:
  // Those that the exchange was declared with. They last as long as the host.
  [[nodiscard]] virtual protocol::TableView arguments() const = 0;
  // If the exchange is durable these survive a restart, and a publish that changes them is confirmed only after the
  // sync. They are deleted with the exchange.
  virtual MessageMap& kept_messages() = 0;
  // Sends a message down one binding. Not to be called from on_message() or route().
  virtual void send(const Binding& binding, const MessagePtr& message) = 0;

 protected:
  ~ExchangeHost() = default;
};

using ExchangeFactory = std::function<std::unique_ptr<ExchangeType>(ExchangeHost&)>;
// By the name that clients give in exchange.declare.
using ExchangeTypes = NameMap<ExchangeFactory>;

// For a type that is constructed from its host, or from nothing.
template <std::derived_from<ExchangeType> Type>
std::unique_ptr<ExchangeType> make_exchange_type(ExchangeHost& host) {
  if constexpr (std::constructible_from<Type, ExchangeHost&>) {
    return std::make_unique<Type>(host);
  } else {
    return std::make_unique<Type>();
  }
}

}  // namespace leveret
