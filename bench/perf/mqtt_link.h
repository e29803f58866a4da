#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "bench/perf/transport.h"
#include "protocol/buffer.h"

namespace leveret::perf {

struct MqttMessage {
  std::string_view topic;
  std::string_view payload;
  unsigned qos = 0;
  bool is_retained = false;
  std::uint16_t packet_id = 0;  // Only above QoS 0.
};

void write_mqtt_publish(protocol::Buffer& out, const MqttMessage& message);

// An MQTT 3.1.1 connection for QoS 0 and 1. It shares no code with the broker's MQTT, so it checks that too.
// Throws Refusal if the broker refuses the connection or a subscription.
class MqttLink : public Transport {
 public:
  MqttLink(const Address& address, std::string_view client_id, bool is_clean = true);

  // Waits for SUBACK. The protocol lets messages come before that, and they are kept for take_events().
  void subscribe(std::string_view filter, unsigned qos);
  void acknowledge(std::uint16_t packet_id) {
    output().extend(4).integer(first_byte(Type::puback)).integer(std::uint8_t{2}).integer(packet_id);
  }
  void close();

  // Calls listener.on_puback(packet_id) or listener.on_message(message) for each whole packet that has been read.
  // Any other packet, or one for which the listener has no function, is an error.
  void take_events(auto& listener) {
    for (std::string_view early = early_.view(); !early.empty();) {
      const Packet packet = parse(early).value_or(Packet());
      early.remove_prefix(packet.size);
      dispatch(packet, listener);
    }
    early_.clear();
    std::string_view rest = unread();
    while (const auto packet = parse(rest)) {
      rest.remove_prefix(packet->size);
      dispatch(*packet, listener);
    }
    take(unread().size() - rest.size());
    release_input();
  }

 private:
  friend void write_mqtt_publish(protocol::Buffer& out, const MqttMessage& message);

  enum class Type : std::uint8_t {
    connect = 1,
    connack = 2,
    publish = 3,
    puback = 4,
    subscribe = 8,
    suback = 9,
    disconnect = 14
  };
  struct Packet {
    Type type{};
    unsigned flags = 0;
    std::string_view body;
    std::size_t size = 0;  // With its fixed header.
  };

  [[nodiscard]] static constexpr std::uint8_t first_byte(Type type, unsigned flags = 0) {
    return static_cast<std::uint8_t>(static_cast<unsigned>(type) << 4U | flags);
  }

  // Returns the packet that the bytes start with, or nullopt if it is not all there.
  [[nodiscard]] static std::optional<Packet> parse(std::string_view bytes) {
    constexpr std::size_t longest_header = 5;
    std::size_t length = 0;
    for (std::size_t at = 1; at < bytes.size(); ++at) {
      if (at == longest_header) reject("a length that is too long");
      const auto digit = static_cast<std::uint8_t>(bytes[at]);
      length |= std::size_t{digit & 0x7FU} << (7 * (at - 1));
      if (digit >= 0x80) continue;
      if (bytes.size() <= at + length) return std::nullopt;
      const auto first = static_cast<std::uint8_t>(bytes.front());
      return Packet{static_cast<Type>(first >> 4U), first & 0xFU, {&bytes[at] + 1, length}, at + 1 + length};
    }
    return std::nullopt;
  }

  static void dispatch(const Packet& packet, auto& listener) {
    protocol::Reader reader(packet.body);
    if constexpr (requires { listener.on_puback(std::uint16_t()); }) {
      if (packet.type == Type::puback && packet.body.size() == 2)
        return listener.on_puback(reader.integer<std::uint16_t>());
    }
    if constexpr (requires { listener.on_message(MqttMessage()); }) {
      if (packet.type == Type::publish) {
        MqttMessage message{.qos = packet.flags >> 1U & 3U, .is_retained = (packet.flags & 1U) != 0};
        message.topic = reader.bytes(reader.integer<std::uint16_t>());
        if (message.qos > 0) message.packet_id = reader.integer<std::uint16_t>();
        message.payload = reader.rest();
        if (!reader.ok()) reject("a PUBLISH that ends too soon");
        return listener.on_message(message);
      }
    }
    reject_unexpected(packet);
  }

  [[noreturn]] static void reject(const char* what);
  [[noreturn]] static void reject_unexpected(const Packet& packet);
  // Returns the packet's body, which lasts until the next read.
  std::string_view await(Type wanted, std::size_t body_bytes);

  protocol::Buffer early_;  // Whole PUBLISH packets that came before a SUBACK.
};

}  // namespace leveret::perf
