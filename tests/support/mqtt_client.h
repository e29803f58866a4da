#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/mqtt/codec/packets.h"
#include "tests/support/tables.h"
#include "tests/support/wire.h"

namespace leveret::test {

struct MqttLogin {
  bool clean_start = true;
  std::uint32_t session_expiry = 0;
  std::uint16_t keep_alive = 0;
  std::string will_topic;  // Empty for no will. A will is retained, and its payload is "gone".
  std::uint32_t will_delay = 0;
  std::uint16_t receive_maximum = 1000;
};

struct MqttMessage {
  std::string topic;
  std::string payload;
  std::uint8_t qos = 0;
  bool retain = false;
  mqtt::PacketId id = 0;
  bool is_duplicate = false;
  std::optional<std::uint32_t> expiry;
};

// One packet from the broker. `message` has the identifier of any packet that has one.
struct MqttPacket {
  mqtt::PacketType type{};
  MqttMessage message;
  std::uint8_t code = 0;  // The first reason code. For CONNACK, that or whether the session is present.

  // "PUBLISH topic=payload", "PUBACK 7", "DISCONNECT 0x8d" and so on.
  [[nodiscard]] std::string text() const;
};

// Speaks MQTT 5 to a TestBroker, and answers nothing by itself. Each call returns when the broker has nothing left to
// do.
class MqttClient {
 public:
  MqttClient(TestBroker& broker, std::string client_id) : wire_(broker), client_id_(std::move(client_id)) {}

  [[nodiscard]] static std::string packet(mqtt::PacketType type, std::string_view body, unsigned flags = 0);
  [[nodiscard]] std::string connect_packet(const MqttLogin& login) const;
  [[nodiscard]] static std::string publish_packet(const MqttMessage& message);
  [[nodiscard]] static std::string subscribe_packet(std::string_view filter, std::uint8_t options);

  [[nodiscard]] Wire& wire() { return wire_; }
  void open() { wire_.connect_mqtt({.address = "test", .admits_guest = true}); }
  void connect(const MqttLogin& login = {});
  void publish(const MqttMessage& message) { wire_.write(publish_packet(message)); }
  void subscribe(std::string_view filter, std::uint8_t options = 0) { wire_.write(subscribe_packet(filter, options)); }
  void answer(mqtt::PacketType type, mqtt::PacketId id);

  // Both give what has come since either was last called.
  std::vector<MqttPacket> take_packets();
  Strings take_texts();

 private:
  Wire wire_;
  std::string client_id_;
};

}  // namespace leveret::test
