#include "tests/support/mqtt_client.h"

namespace leveret::test {
namespace {

using mqtt::PacketType;
using mqtt::PropertyId;

std::string two_bytes(std::size_t number) { return {static_cast<char>(number >> 8U), static_cast<char>(number)}; }

std::string with_length(std::string_view text) { return two_bytes(text.size()) + std::string(text); }

std::string one_property(PropertyId id, std::uint32_t value) {
  return std::string{5, static_cast<char>(id)} + two_bytes(value >> 16U) + two_bytes(value);
}

void read_publish(const mqtt::Packet& packet, MqttMessage& message) {
  mqtt::PacketReader reader(packet.body);
  message = {.topic = std::string(reader.text()),
             .qos = static_cast<std::uint8_t>(packet.flags / 2 % 4),
             .retain = packet.flags % 2 == 1,
             .is_duplicate = packet.flags >= 8};
  if (message.qos > 0) message.id = reader.packet_id();
  mqtt::PacketReader properties(reader.bytes(reader.variable_integer()));
  if (static_cast<PropertyId>(properties.byte()) == PropertyId::message_expiry)
    message.expiry = properties.integer<std::uint32_t>();
  message.payload = reader.rest();
}

}  // namespace

std::string MqttPacket::text() const {
  std::string text(name_of(type));
  if (type == PacketType::publish)
    return fmt::format("{} {}={}{}", text, message.topic, message.payload, message.retain ? " retained" : "");
  if (message.id != 0 && type != PacketType::suback) text += fmt::format(" {}", message.id);
  return code != 0 ? fmt::format("{} {:#x}", text, code) : text;
}

std::string MqttClient::packet(PacketType type, std::string_view body, unsigned flags) {
  std::string bytes(1 + mqtt::size_of_variable_integer(body.size()), '\0');
  protocol::Writer out(bytes.data());
  out.integer(static_cast<std::uint8_t>(static_cast<unsigned>(type) << 4U | fixed_flags(type) | flags));
  mqtt::write_variable_integer(out, body.size());
  return bytes.append(body);
}

std::string MqttClient::connect_packet(const MqttLogin& login) const {
  const auto flags = static_cast<char>((login.clean_start ? 0x02 : 0) + (login.will_topic.empty() ? 0 : 0x2C));
  std::string properties = one_property(PropertyId::session_expiry, login.session_expiry) +
                           static_cast<char>(PropertyId::receive_maximum) + two_bytes(login.receive_maximum);
  properties.front() = static_cast<char>(properties.size() - 1);
  std::string body =
      with_length("MQTT") + '\5' + flags + two_bytes(login.keep_alive) + properties + with_length(client_id_);
  if (!login.will_topic.empty())
    body +=
        one_property(PropertyId::will_delay, login.will_delay) + with_length(login.will_topic) + with_length("gone");
  return packet(PacketType::connect, body);
}

std::string MqttClient::publish_packet(const MqttMessage& message) {
  const std::string properties =
      message.expiry ? one_property(PropertyId::message_expiry, *message.expiry) : std::string(1, '\0');
  return packet(
      PacketType::publish,
      with_length(message.topic) + (message.qos > 0 ? two_bytes(message.id) : "") + properties + message.payload,
      (message.is_duplicate ? 8U : 0U) + message.qos * 2U + (message.retain ? 1U : 0U));
}

std::string MqttClient::subscribe_packet(std::string_view filter, std::uint8_t options) {
  return packet(PacketType::subscribe, two_bytes(1) + '\0' + with_length(filter) + static_cast<char>(options));
}

void MqttClient::connect(const MqttLogin& login) {
  open();
  wire_.write(connect_packet(login));
}

void MqttClient::answer(PacketType type, mqtt::PacketId id) { wire_.write(packet(type, two_bytes(id))); }

std::vector<MqttPacket> MqttClient::take_packets() {
  std::vector<MqttPacket> packets;
  protocol::Buffer& input = wire_.received();
  for (auto next = mqtt::Packet::parse(input.view()); next.status == mqtt::Packet::Status::complete;
       next = mqtt::Packet::parse(input.view())) {
    MqttPacket& read = packets.emplace_back(MqttPacket{next.type});
    mqtt::PacketReader reader(next.body);
    if (next.type == PacketType::publish) {
      read_publish(next, read.message);
    } else if (next.type == PacketType::connack) {
      read.code = reader.byte();
      read.code += reader.byte();
    } else {
      if (next.type != PacketType::disconnect) read.message.id = reader.integer<mqtt::PacketId>();
      if (next.type == PacketType::suback) reader.variable_integer();
      read.code = reader.byte();
    }
    input.consume(next.size);
  }
  return packets;
}

Strings MqttClient::take_texts() {
  Strings texts;
  for (const MqttPacket& each : take_packets()) texts.push_back(each.text());
  return texts;
}

}  // namespace leveret::test
