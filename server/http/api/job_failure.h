#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "server/queues/queue.h"

namespace leveret::http {

// In each of these, `holder` is the queue that has the message now, and must not be deleted. The views that they return
// last until the broker changes, and no longer than the message.

// Where a message is to go, and the exchange and key that it will have there.
struct Address {
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
};

// Returns where the message was being worked on, or nullopt if its headers do not say.
[[nodiscard]] std::optional<Address> address_at_origin(const Message& message, const Queue& holder);

// Returns whether the broker itself has dead-lettered the message to its holder.
[[nodiscard]] bool is_dead_lettered_to(const Message& message, const Queue& holder);

// Why a job failed, as far as its message shows; see docs/retries.md.
struct JobFailure {
  std::string_view origin;  // Empty if that is not known.
  std::string_view reason;
  std::uint64_t attempts = 0;
  bool may_be_only_delayed = false;

  // Returns nullopt if the message shows no failure, or is back at work after one.
  [[nodiscard]] static std::optional<JobFailure> of(const PeekedMessage& peeked, Queue& holder);
};

// Returns whether the message's key, or any text among its properties and headers, passes.
[[nodiscard]] bool has_text(const Message& message, const std::function<bool(std::string_view)>& passes);

}  // namespace leveret::http
