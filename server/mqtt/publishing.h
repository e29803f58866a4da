#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "server/clients/confirm_window.h"
#include "server/mqtt/connection_context.h"
#include "server/mqtt/topics.h"

namespace leveret::mqtt {

// Returns the limit on a whole PUBLISH packet.
[[nodiscard]] inline std::size_t largest_publish(const Limits& limits) {
  return std::min<std::size_t>(limits.max_message_bytes, largest_variable_integer);
}

// A version 5 client has been told if the exchange retains nothing. Version 3 has no way to refuse.
[[nodiscard]] inline MaybeFailure check_retain(const Publish& publish, const Exchange& exchange, Version version) {
  if (!publish.retain || exchange.keeps_values() || version != Version::v5) return std::nullopt;
  return failure(Reason::retain_not_supported, "{} keeps no values", exchange.subject());
}

// Takes one connection's PUBLISH and PUBREL packets. PUBACK and PUBREC are its confirms.
class Publishing final : public ConfirmWindow {
 public:
  static constexpr std::uint16_t most_aliases = 64;

  Publishing(ConnectionContext& connection, TrafficCounter& traffic)
      : ConfirmWindow(connection.broker.store(), traffic), connection_(connection), traffic_(traffic) {}

  // Takes the PUBLISH packets at the start of `input` for as long as they are whole and may go ahead. Requires that the
  // first may. A failure closes the connection.
  [[nodiscard]] MaybeFailure take_publishes(std::string_view& input, const Slice& slice);
  void release(PacketId id);
  // A client that reuses packet identifiers could otherwise pile up answers without end.
  [[nodiscard]] bool is_full() const { return unconfirmed() >= UINT16_MAX; }

 private:
  struct Answer {
    PacketType type;
    Acknowledgement content;
  };

  // `exchange` is null if it has yet to be looked up.
  [[nodiscard]] MaybeFailure take(const Packet& packet, Exchange*& exchange);
  [[nodiscard]] MaybeFailure resolve_alias(Publish& publish);
  [[nodiscard]] MaybeFailure refuse(const Publish& publish, const PublishResult& result);
  [[nodiscard]] MaybeFailure refuse(const Publish& publish, Failure why);
  void await_sync(const Publish& publish, Reason reason, const PublishResult& result);
  void answer(std::uint64_t first, std::uint64_t last, bool refused) override;

  ConnectionContext& connection_;
  TrafficCounter& traffic_;
  std::vector<Answer> answers_;  // One for each unconfirmed publish.
  std::vector<std::string> aliases_;
};

}  // namespace leveret::mqtt
