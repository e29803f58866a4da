#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "protocol/buffer.h"
#include "server/mqtt/codec/wire.h"

// Version 5's properties.
namespace leveret::mqtt {

enum class PropertyId : std::uint8_t {
  payload_format = 0x01,
  message_expiry = 0x02,
  content_type = 0x03,
  response_topic = 0x08,
  correlation_data = 0x09,
  subscription_identifier = 0x0B,
  session_expiry = 0x11,
  assigned_client_identifier = 0x12,
  authentication_method = 0x15,
  authentication_data = 0x16,
  request_problem_information = 0x17,
  will_delay = 0x18,
  request_response_information = 0x19,
  server_reference = 0x1C,
  reason_string = 0x1F,
  receive_maximum = 0x21,
  topic_alias_maximum = 0x22,
  topic_alias = 0x23,
  retain_available = 0x25,
  user_property = 0x26,
  maximum_packet_size = 0x27,
  wildcard_subscription_available = 0x28,
};

// The limit on a packet's properties, and on a message's as AMQP encodes them. With it, a message's header fits the
// frame size that AMQP clients usually agree to.
inline constexpr std::size_t most_property_bytes = 120U << 10U;

struct Property {
  PropertyId id{};
  std::uint32_t number = 0;
  std::string_view name;  // Only a user property has one.
  std::string_view bytes;
};

// The properties of one packet from a client, as a view. They are validated once, by read().
class Properties {
 public:
  // The parts of a client's packets that have properties.
  enum class Place : std::uint8_t { connect, will, publish, acknowledgement, subscribe, unsubscribe, disconnect };

  // Reads a length and the properties. Reads nothing in version 3.
  [[nodiscard]] static Properties read(PacketReader& reader, Version version, Place place) {
    if (version != Version::v5) return {};
    const std::string_view encoded = reader.bytes(reader.variable_integer());
    return encoded.empty() ? Properties() : validate(encoded, place, reader);
  }

  [[nodiscard]] bool has(PropertyId id) const { return (present_ & bit(id)) != 0; }
  [[nodiscard]] bool has_other_than(PropertyId id) const { return (present_ & ~bit(id)) != 0; }
  [[nodiscard]] std::optional<std::uint32_t> number(PropertyId id) const;

  void for_each(const auto& visit) const {
    for (PacketReader reader(encoded_); !reader.rest().empty();) visit(read_one(reader));
  }

 private:
  [[nodiscard]] static constexpr std::uint64_t bit(PropertyId id) {
    return std::uint64_t{1} << static_cast<unsigned>(id);
  }
  [[nodiscard]] static Properties validate(std::string_view encoded, Place place, PacketReader& packet);
  [[nodiscard]] static Property read_one(PacketReader& reader);

  std::string_view encoded_;
  std::uint64_t present_ = 0;
};

// Appends properties to a buffer, without their length. Strings must be no longer than `longest_string`.
class PropertyWriter {
 public:
  explicit PropertyWriter(protocol::Buffer& out) : out_(out) {}

  // The type of `value` is the type on the wire.
  void number(PropertyId id, std::unsigned_integral auto value) { start(id, sizeof value).integer(value); }
  void variable_integer(PropertyId id, std::uint32_t value) {
    protocol::Writer out = start(id, size_of_variable_integer(value));
    write_variable_integer(out, value);
  }
  void string(PropertyId id, std::string_view value) {
    protocol::Writer out = start(id, 2 + value.size());
    write_string(out, value);
  }
  void user_property(std::string_view name, std::string_view value) {
    protocol::Writer out = start(PropertyId::user_property, 4 + name.size() + value.size());
    write_string(out, name);
    write_string(out, value);
  }

 private:
  protocol::Writer start(PropertyId id, std::size_t size) {
    return out_.extend(1 + size).integer(static_cast<std::uint8_t>(id));
  }

  protocol::Buffer& out_;
};

}  // namespace leveret::mqtt
