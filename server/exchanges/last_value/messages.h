#pragma once

#include <cstdint>
#include <optional>

#include "protocol/error.h"
#include "server/message/message.h"

// Reading a publisher's x-lvc headers, and writing the exchange's own.
namespace leveret::last_value {

struct Request {
  enum class Operation : std::uint8_t { put, erase, merge, increment, pass };

  Operation operation = Operation::put;
  std::optional<std::uint64_t> if_revision;
  bool wants_reply = false;  // It is set even if reading fails, so that the refusal can be answered.

  // Replaces `message` with a copy if headers must be removed: those that only this exchange may act
  // on, and any that only the broker may set.
  [[nodiscard]] protocol::MaybeError read(MessagePtr& message) {
    return protocol::Properties::has_headers(message->properties()) ? read_headers(message) : std::nullopt;
  }

 private:
  [[nodiscard]] protocol::MaybeError read_reply_header(const Message& message, const protocol::Properties& properties);
  [[nodiscard]] protocol::MaybeError read_headers(MessagePtr& message);
};

// What became of an update.
struct Outcome {
  enum class Result : std::uint8_t { applied, unchanged, conflict, refused };

  Result result = Result::applied;
  std::uint64_t revision = 0;  // The key's revision afterwards, or its deletion's. Zero if there is neither.
  std::string_view sum;
  std::string_view error;
};

[[nodiscard]] MessagePtr reply_to(const Message& request, const Outcome& outcome);

// Returns the value to keep after a merge or an increment: `body`, with the update's properties but no x-lvc-op header.
[[nodiscard]] MessagePtr computed_value(const Message& update, std::string_view body);
[[nodiscard]] MessagePtr without_body(const MessagePtr& message);

// Returns the message, annotated so that conflating queues treat it as the value of `key` in `cache`.
[[nodiscard]] MessagePtr cached_as(const MessagePtr& message, std::string_view cache, std::string_view key);
// Like cached_as(), for a message that is not kept. It conflates with others of its kind, and never replaces a value.
[[nodiscard]] MessagePtr passing_through(const Message& message, std::string_view cache, std::string_view key);

// The next three functions add no revision header if `revision` is zero.
[[nodiscard]] MessagePtr with_revision(const MessagePtr& message, std::uint64_t revision);
[[nodiscard]] MessagePtr replay_of(const Message& value, std::string_view key, std::uint64_t revision,
                                   TimePoint deadline, TimePoint now);
[[nodiscard]] MessagePtr end_marker(std::string_view exchange, std::string_view binding_key, std::uint64_t revision);

// Its revision is zero, so that a subscriber which resumes from it is reset again.
[[nodiscard]] MessagePtr reset_marker(std::string_view exchange, std::string_view binding_key);

// Returns a delete request for the exchange to publish to itself.
[[nodiscard]] MessagePtr removal_notice(std::string_view exchange, std::string_view key, std::string_view reason);

}  // namespace leveret::last_value
