#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/leveretctl/amqp_link.h"

namespace leveret::ctl {

// Where moved messages go.
struct Target {
  enum class Kind : std::uint8_t { queue, exchange, cache };

  // How to publish one message.
  struct Publication {
    AmqpLink::Destination destination;
    std::string properties;
  };

  std::vector<Address> brokers;  // They are tried in turn.
  Kind kind = Kind::queue;
  std::optional<std::string> name;              // Without one, each message goes to its own exchange.
  std::optional<std::string> key;               // In place of each message's routing key.
  std::optional<json::object> queue_arguments;  // With these, the queue is declared if it is absent.
  bool drops_unroutable = false;
  bool impersonates = true;            // Otherwise a message loses another user's user_id, and its address.
  bool is_known_impersonator = false;  // This saves asking the broker.
  bool follows_cc = false;             // Whether a message's CC keys route it again.

  // Whether only an impersonator on Leveret can put the message here unchanged.
  [[nodiscard]] bool needs_original_address(const RawMessage& message) const;
  [[nodiscard]] Publication publication_of(const RawMessage& message, const Address& broker, bool keeps_address) const;
};

// Returns the message's user_id if that is not the user who logs in.
[[nodiscard]] std::optional<std::string_view> foreign_user_id(const RawMessage& message, const Address& broker);
// Says what to do about a user who lacks the tag.
[[nodiscard]] std::string impersonator_advice(const Address& broker);

}  // namespace leveret::ctl
