#pragma once

#include <cstdint>
#include <optional>

#include "protocol/error.h"
#include "server/paging/kept_message.h"

// Reading a publisher's x-lvc headers, and writing the exchange's own.
namespace leveret::last_value {

struct Request {
  enum class Operation : std::uint8_t { put, erase, merge };

  Operation operation = Operation::put;
  std::optional<std::uint64_t> if_revision;

  // Replaces `message` with a copy if headers must be removed: the condition, and any that only the broker may set.
  [[nodiscard]] protocol::MaybeError read(MessagePtr& message) {
    return protocol::Properties::has_headers(message->properties()) ? read_headers(message) : std::nullopt;
  }

 private:
  [[nodiscard]] protocol::MaybeError read_headers(MessagePtr& message);
};

// Returns the value to keep after a merge: `document`, with the patch's properties but no x-lvc-op header.
[[nodiscard]] MessagePtr merged_value(const Message& patch, std::string_view document);

// Returns the message, annotated so that conflating queues treat it as the value of `key` in `cache`.
[[nodiscard]] MessagePtr cached_as(const MessagePtr& message, std::string_view cache, std::string_view key);

// The next three functions add no revision header if `revision` is zero.
[[nodiscard]] MessagePtr with_revision(const MessagePtr& message, std::uint64_t revision);
[[nodiscard]] MessagePtr replay_of(const Message& value, const KeptMessage& entry, std::uint64_t revision,
                                   TimePoint now);
[[nodiscard]] MessagePtr end_marker(std::string_view exchange, std::string_view binding_key, std::uint64_t revision);

// Returns a delete request for the exchange to publish to itself.
[[nodiscard]] MessagePtr removal_notice(std::string_view exchange, std::string_view key, std::string_view reason);

}  // namespace leveret::last_value
