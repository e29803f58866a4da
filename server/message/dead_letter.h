#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/field_writer.h"
#include "server/message/message.h"

namespace leveret {

// The numbers are stored, as the lanes of held dead letters.
enum class DeathReason : std::uint8_t { rejected = 0, expired = 1, maxlen = 2, delivery_limit = 3 };

inline constexpr std::array<std::string_view, 4> death_reasons{"rejected", "expired", "maxlen", "delivery_limit"};

[[nodiscard]] inline std::string_view name_of(DeathReason reason) {
  return death_reasons.at(static_cast<std::size_t>(reason));
}

struct DeadLetterTarget {
  std::string exchange;
  std::optional<std::string> routing_key;  // If absent, the message keeps its own keys.

  bool operator==(const DeadLetterTarget&) const = default;
};

struct Death {
  std::string_view queue;
  DeathReason reason;
  TimePoint time;
};

// A consumer says in headers with this prefix why it has given up on a message.
inline constexpr std::string_view failure_header_prefix = "x-failure-";

// Returns a copy of the message that has `cause` in place of any such headers.
[[nodiscard]] MessagePtr with_failure_cause(const Message& message, protocol::TableView cause);

// The entries of the x-death header, the latest first.
[[nodiscard]] inline protocol::ArrayView deaths_in(protocol::TableView headers) {
  return headers["x-death"].as_array().value_or(protocol::ArrayView());
}
// Whether the message's x-death header names the queue.
[[nodiscard]] bool has_ever_died_in(const Message& message, std::string_view queue);

// Makes the dead letter for a message: a copy that is readdressed, has no expiration, and has the x-death,
// x-first-death-* and x-last-death-* headers as RabbitMQ writes them.
//
// Counts go on from whatever x-death header the message carries, so that they survive a client republishing it. Cycles
// are judged on the died_in annotation instead, which a publisher cannot set.
class DeadLetterWriter {
 public:
  [[nodiscard]] MessagePtr rewrite(const Message& message, const Death& death, const DeadLetterTarget& target);

 private:
  // Records the inputs of the headers and annotations. Returns true if they differ from the last message's. Messages
  // that die together are often alike, and can then reuse both.
  [[nodiscard]] bool note_inputs(const Message& message, const protocol::Properties& properties, const Death& death,
                                 bool keeps_keys);

  // The buffers are reused between messages, so that they soon stop allocating.
  protocol::Buffer inputs_;
  protocol::Buffer last_inputs_;
  protocol::Buffer headers_;
  protocol::Buffer annotations_;
  protocol::Buffer properties_;
};

}  // namespace leveret
