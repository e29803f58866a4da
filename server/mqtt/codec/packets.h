#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/mqtt/codec/properties.h"

// The packets that a client sends. Views last as long as the bytes that they were read from.
namespace leveret::mqtt {

enum class PacketType : std::uint8_t {
  reserved,
  connect,
  connack,
  publish,
  puback,
  pubrec,
  pubrel,
  pubcomp,
  subscribe,
  suback,
  unsubscribe,
  unsuback,
  pingreq,
  pingresp,
  disconnect,
  auth,
};

[[nodiscard]] std::string_view name_of(PacketType type);

// Returns the low four bits of the first byte, which are fixed for every type but PUBLISH.
[[nodiscard]] constexpr std::uint8_t fixed_flags(PacketType type) {
  return type == PacketType::pubrel || type == PacketType::subscribe || type == PacketType::unsubscribe ? 2 : 0;
}

// The packet at the start of some input.
struct Packet {
  enum class Status : std::uint8_t { complete, lacks_length, lacks_body, malformed };

  Status status = Status::lacks_length;
  std::size_t size = 0;  // The whole packet's, or while the length is lacking, one more than the input's.
  PacketType type{};
  std::uint8_t flags = 0;
  bool has_padded_length = false;  // Only version 3 allows that.
  std::string_view body;

  [[nodiscard]] static Packet parse(std::string_view input) {
    Packet packet{.size = input.size() + 1};
    if (input.empty()) return packet;
    const auto first = static_cast<std::uint8_t>(input.front());
    packet.type = static_cast<PacketType>(first >> 4U);
    packet.flags = first & 0x0FU;
    std::size_t length = 0;
    for (std::size_t at = 1; at < input.size(); ++at) {
      const auto next = static_cast<std::uint8_t>(input[at]);
      length |= std::size_t{next & 0x7FU} << (7 * (at - 1));
      if (next < 0x80) {
        packet.size = at + 1 + length;
        packet.has_padded_length = next == 0 && at > 1;
        packet.status = packet.size <= input.size() ? Status::complete : Status::lacks_body;
        packet.body = input.substr(at + 1, length);
        break;
      }
      if (at == 4) return {Status::malformed};
    }
    return packet;
  }
};

// A message, from PUBLISH or as a will. Its topic has yet to be validated.
struct Publish {
  std::string_view topic;
  std::uint8_t qos = 0;
  bool retain = false;
  PacketId id = 0;
  Properties properties;
  std::string_view payload;

  [[nodiscard]] MaybeFailure read(const Packet& packet, Version version);
};

struct Connect {
  std::optional<Version> version;  // It is set as soon as it is known, so that a refusal can be sent.
  bool clean_start = false;
  std::uint16_t keep_alive = 0;
  Properties properties;
  std::string_view client_id;
  std::optional<Publish> will;
  std::optional<std::string_view> user_name;
  std::optional<std::string_view> password;

  [[nodiscard]] MaybeFailure read(const Packet& packet);
};

// PUBACK, PUBREC, PUBREL or PUBCOMP.
struct Acknowledgement {
  PacketId id = 0;
  Reason reason = Reason::success;

  [[nodiscard]] MaybeFailure read(const Packet& packet, Version version);
};

struct SubscriptionOptions {
  std::uint8_t qos = 0;
  bool no_local = false;
  bool retain_as_published = false;
  std::uint32_t identifier = 0;  // Zero if there is none.

  bool operator==(const SubscriptionOptions&) const = default;
};

enum class RetainHandling : std::uint8_t { always, if_new, never };

// SUBSCRIBE or UNSUBSCRIBE. It has no views, and its filters have yet to be validated.
struct FilterList {
  struct Item {
    std::string filter;
    SubscriptionOptions options;
    RetainHandling retain_handling = RetainHandling::always;
  };

  bool subscribes = false;
  PacketId id = 0;
  std::vector<Item> items;

  [[nodiscard]] MaybeFailure read(const Packet& packet, Version version);
};

struct Disconnect {
  bool wants_will = false;
  std::optional<std::uint32_t> session_expiry;

  [[nodiscard]] MaybeFailure read(const Packet& packet, Version version);
};

}  // namespace leveret::mqtt
