#include "bench/perf/mqtt_link.h"

#include <fmt/core.h>

namespace leveret::perf {
namespace {

void append_mqtt_string(protocol::Buffer& out, std::string_view text) {
  out.extend(2).integer(static_cast<std::uint16_t>(text.size()));
  out.append(text);
}

void append_mqtt_packet(protocol::Buffer& out, std::uint8_t first_byte, std::string_view body) {
  out.extend(1).integer(first_byte);
  std::size_t length = body.size();
  for (; length >= 0x80; length >>= 7U) out.extend(1).integer(static_cast<std::uint8_t>(length | 0x80U));
  out.extend(1).integer(static_cast<std::uint8_t>(length));
  out.append(body);
}

}  // namespace

void write_mqtt_publish(protocol::Buffer& out, const MqttMessage& message) {
  protocol::Buffer body;
  append_mqtt_string(body, message.topic);
  if (message.qos > 0) body.extend(2).integer(message.packet_id);
  body.append(message.payload);
  const unsigned flags = message.qos << 1U | (message.is_retained ? 1U : 0U);
  append_mqtt_packet(out, MqttLink::first_byte(MqttLink::Type::publish, flags), body.view());
}

MqttLink::MqttLink(const Address& address, std::string_view client_id, bool is_clean) : Transport(address) {
  constexpr std::uint8_t protocol_level = 4;
  constexpr std::uint8_t with_login = 0xC0;
  constexpr std::uint8_t with_login_and_clean_session = 0xC2;
  // It sends no pings, and some brokers refuse a keep-alive of zero.
  constexpr std::uint16_t keep_alive_seconds = 65'535;
  protocol::Buffer body;
  append_mqtt_string(body, "MQTT");
  body.extend(4)
      .integer(protocol_level)
      .integer(is_clean ? with_login_and_clean_session : with_login)
      .integer(keep_alive_seconds);
  append_mqtt_string(body, client_id);
  append_mqtt_string(body, address.user);
  append_mqtt_string(body, address.password);
  append_mqtt_packet(output(), first_byte(Type::connect), body.view());
  if (const auto code = static_cast<std::uint8_t>(await(Type::connack, 2).back()); code != 0)
    throw Refusal(fmt::format("the broker refused the connection with return code {}", code));
}

void MqttLink::subscribe(std::string_view filter, unsigned qos) {
  protocol::Buffer body;
  body.extend(2).integer(std::uint16_t{1});
  append_mqtt_string(body, filter);
  body.extend(1).integer(static_cast<std::uint8_t>(qos));
  append_mqtt_packet(output(), first_byte(Type::subscribe, 2), body.view());
  if (static_cast<std::uint8_t>(await(Type::suback, 3).back()) != qos)
    throw Refusal(fmt::format("the broker refused a subscription to {} at QoS {}", filter, qos));
}

void MqttLink::close() {
  append_mqtt_packet(output(), first_byte(Type::disconnect), {});
  write();
}

std::string_view MqttLink::await(Type wanted, std::size_t body_bytes) {
  while (true) {
    const auto packet = parse(unread());
    if (!packet) {
      wait();
      continue;
    }
    const std::string_view whole = unread().substr(0, packet->size);
    take(packet->size);
    if (packet->type == wanted && packet->body.size() == body_bytes) return packet->body;
    if (packet->type != Type::publish || wanted != Type::suback) reject_unexpected(*packet);
    early_.append(whole);
  }
}

void MqttLink::reject(const char* what) {
  throw std::runtime_error(fmt::format("the peer is not speaking MQTT 3.1.1: it sent {}", what));
}

void MqttLink::reject_unexpected(const Packet& packet) {
  throw std::runtime_error(fmt::format("the broker sent an unexpected MQTT packet, of type {} and {} bytes",
                                       static_cast<unsigned>(packet.type), packet.size));
}

}  // namespace leveret::perf
