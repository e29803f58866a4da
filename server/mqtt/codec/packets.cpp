#include "server/mqtt/codec/packets.h"

#include <array>

namespace leveret::mqtt {
namespace {

constexpr std::uint8_t bits(std::uint8_t byte, unsigned lowest, unsigned count = 1) {
  return static_cast<std::uint8_t>((unsigned{byte} >> lowest) & ((1U << count) - 1));
}

// Returns the reason codes, besides success, that a client may send in a packet.
std::string_view reasons_of(PacketType type) {
  if (type == PacketType::disconnect) return "\x04\x80\x81\x82\x83\x90\x93\x94\x95\x96\x97\x98\x99";
  return type == PacketType::puback || type == PacketType::pubrec ? "\x10\x80\x83\x87\x90\x91\x97\x99" : "\x92";
}

// In version 5 these packets may end before their reason code, or before their properties.
Properties read_reason(PacketReader& reader, Version version, PacketType type, Reason& reason) {
  if (version != Version::v5 || reader.rest().empty()) return {};
  reason = static_cast<Reason>(reader.byte());
  if (reason != Reason::success && reasons_of(type).find(static_cast<char>(reason)) == std::string_view::npos)
    reader.forbid("its reason code belongs to another packet");
  const auto place =
      type == PacketType::disconnect ? Properties::Place::disconnect : Properties::Place::acknowledgement;
  return reader.rest().empty() ? Properties() : Properties::read(reader, version, place);
}

void read_options(PacketReader& reader, Version version, FilterList::Item& item) {
  const std::uint8_t byte = reader.byte();
  item.options.qos = bits(byte, 0, 2);
  item.options.no_local = bits(byte, 2) != 0;
  item.options.retain_as_published = bits(byte, 3) != 0;
  item.retain_handling = static_cast<RetainHandling>(bits(byte, 4, 2));
  if (byte >= (version == Version::v5 ? 0x40 : 0x04)) reader.fail("a reserved bit of the options is set");
  if (item.options.qos == 3) reader.forbid("it asks for QoS 3");
  if (item.retain_handling > RetainHandling::never) reader.forbid("its retain handling is 3");
}

}  // namespace

std::string_view name_of(PacketType type) {
  constexpr std::array<std::string_view, 16> names{
      "packet of type 0", "CONNECT", "CONNACK",     "PUBLISH",  "PUBACK",  "PUBREC",   "PUBREL",     "PUBCOMP",
      "SUBSCRIBE",        "SUBACK",  "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH"};
  return names.at(static_cast<std::size_t>(type));
}

MaybeFailure Publish::read(const Packet& packet, Version version) {
  PacketReader reader(packet.body);
  retain = bits(packet.flags, 0) != 0;
  qos = bits(packet.flags, 1, 2);
  if (qos == 3) reader.fail("its QoS is 3");
  if (qos == 0 && bits(packet.flags, 3) != 0) reader.fail("it has DUP at QoS 0");
  topic = reader.binary();
  if (qos > 0) id = reader.packet_id();
  properties = Properties::read(reader, version, Properties::Place::publish);
  payload = reader.bytes(reader.rest().size());
  return reader.finish("PUBLISH");
}

MaybeFailure Connect::read(const Packet& packet) {
  PacketReader reader(packet.body);
  const std::string_view name = reader.binary();
  const auto level = static_cast<Version>(reader.byte());
  if (!reader.ok() || (name != "MQTT" && name != "MQIsdp"))
    return failure(Reason::malformed_packet, "its CONNECT does not name the protocol MQTT");
  if (name == "MQTT" ? level != Version::v3_1_1 && level != Version::v5 : level != Version::v3_1) {
    version = Version::v3_1_1;
    return failure(Reason::unsupported_protocol_version, "unsupported protocol level {}", static_cast<int>(level));
  }
  version = level;

  const std::uint8_t flags = reader.byte();
  clean_start = bits(flags, 1) != 0;
  if (bits(flags, 0) != 0) reader.fail("its reserved flag is set");
  if (bits(flags, 2) == 0 && bits(flags, 3, 3) != 0) reader.fail("it has a will's QoS or retain flag, but no will");
  if (bits(flags, 3, 2) == 3) reader.fail("its will's QoS is 3");
  if (bits(flags, 6, 2) == 1 && level != Version::v5) reader.fail("it has a password but no user name");
  keep_alive = reader.integer<std::uint16_t>();
  properties = Properties::read(reader, level, Properties::Place::connect);
  if (properties.has(PropertyId::authentication_data) && !properties.has(PropertyId::authentication_method))
    reader.forbid("it has authentication data but no method");
  client_id = reader.text();
  if (bits(flags, 2) != 0) {
    will = {.qos = bits(flags, 3, 2),
            .retain = bits(flags, 5) != 0,
            .properties = Properties::read(reader, level, Properties::Place::will)};
    will->topic = reader.text();
    will->payload = reader.binary();
  }
  if (bits(flags, 7) != 0) user_name = reader.text();
  if (bits(flags, 6) != 0) password = reader.binary();
  return reader.finish("CONNECT");
}

MaybeFailure Acknowledgement::read(const Packet& packet, Version version) {
  PacketReader reader(packet.body);
  id = reader.packet_id();
  read_reason(reader, version, packet.type, reason);
  return reader.finish(name_of(packet.type));
}

MaybeFailure FilterList::read(const Packet& packet, Version version) {
  PacketReader reader(packet.body);
  subscribes = packet.type == PacketType::subscribe;
  id = reader.packet_id();
  const std::uint32_t identifier =
      Properties::read(reader, version, subscribes ? Properties::Place::subscribe : Properties::Place::unsubscribe)
          .number(PropertyId::subscription_identifier)
          .value_or(0);
  if (reader.rest().empty()) reader.forbid("it has no topic filter");
  while (!reader.rest().empty()) {
    items.push_back({std::string(reader.text()), {.identifier = identifier}});
    if (subscribes) read_options(reader, version, items.back());
  }
  return reader.finish(name_of(packet.type));
}

MaybeFailure Disconnect::read(const Packet& packet, Version version) {
  PacketReader reader(packet.body);
  Reason reason = Reason::success;
  session_expiry = read_reason(reader, version, packet.type, reason).number(PropertyId::session_expiry);
  wants_will = reason != Reason::success;
  return reader.finish("DISCONNECT");
}

}  // namespace leveret::mqtt
