#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "protocol/buffer.h"
#include "server/mqtt/codec/packets.h"

// The packets that the broker sends. Each function appends to `out`.
namespace leveret::mqtt {

// What one client can read.
struct Dialect {
  Version version = Version::v3_1_1;
  std::uint32_t largest_packet = UINT32_MAX;

  // Fails unless the client can take an answer with `length` bytes after its fixed header.
  [[nodiscard]] MaybeFailure check_fits(PacketType answer, std::size_t length) const {
    if (1 + size_of_variable_integer(length) + length <= largest_packet) return std::nullopt;
    return failure(Reason::packet_too_large, "{} would exceed the client's Maximum Packet Size", name_of(answer));
  }
};

// `properties` are encoded, and are sent only in version 5.
void write_connack(protocol::Buffer& out, Version version, bool has_session, std::string_view properties);
// Writes nothing if version 3 has no code for the failure.
void write_refusal(protocol::Buffer& out, const Dialect& dialect, const Failure& failure);
// Writes nothing in version 3.
void write_disconnect(protocol::Buffer& out, const Dialect& dialect, const Failure& failure);
void write_acknowledgement(protocol::Buffer& out, Version version, PacketType type, const Acknowledgement& answer);
// Writes SUBACK or UNSUBACK. A granted QoS is its own reason code.
void write_filter_answers(protocol::Buffer& out, Version version, const FilterList& asked,
                          std::span<const Reason> answers);
void write_pingresp(protocol::Buffer& out);

// All of a PUBLISH but its payload.
struct PublishHeader {
  Version version;
  std::string_view topic;
  std::string_view properties;
  std::size_t payload_size = 0;
  std::uint8_t qos = 0;
  bool retain = false;
  bool is_duplicate = false;
  PacketId id = 0;

  [[nodiscard]] std::size_t remaining_length() const {
    return 2 + topic.size() + (qos > 0 ? 2 : 0) + payload_size +
           (version == Version::v5 ? size_of_variable_integer(properties.size()) + properties.size() : 0);
  }
  [[nodiscard]] std::size_t packet_size() const {
    return 1 + size_of_variable_integer(remaining_length()) + remaining_length();
  }
  // `payload` is the start of the payload, or all of it.
  void write(protocol::Buffer& out, std::string_view payload) const;
};

}  // namespace leveret::mqtt
