#include "server/mqtt/codec/properties.h"

#include <algorithm>
#include <array>

namespace leveret::mqtt {
namespace {

using Place = Properties::Place;

enum class PropertyType : std::uint8_t { flag, two_bytes, four_bytes, variable_integer, text, binary, text_pair };

constexpr unsigned in(std::same_as<Place> auto... places) { return ((1U << static_cast<unsigned>(places)) | ...); }

struct PropertyRule {
  PropertyId id;
  PropertyType type;
  unsigned places;
  bool may_be_zero = true;
};

constexpr unsigned in_messages = in(Place::will, Place::publish);

// The properties that a client may send. The commonest come first.
constexpr auto property_rules = std::to_array<PropertyRule>({
    {PropertyId::user_property, PropertyType::text_pair, ~0U},
    {PropertyId::topic_alias, PropertyType::two_bytes, in(Place::publish)},
    {PropertyId::payload_format, PropertyType::flag, in_messages},
    {PropertyId::message_expiry, PropertyType::four_bytes, in_messages},
    {PropertyId::content_type, PropertyType::text, in_messages},
    {PropertyId::response_topic, PropertyType::text, in_messages},
    {PropertyId::correlation_data, PropertyType::binary, in_messages},
    {PropertyId::will_delay, PropertyType::four_bytes, in(Place::will)},
    {PropertyId::subscription_identifier, PropertyType::variable_integer, in(Place::subscribe), false},
    {PropertyId::session_expiry, PropertyType::four_bytes, in(Place::connect, Place::disconnect)},
    {PropertyId::reason_string, PropertyType::text, in(Place::acknowledgement, Place::disconnect)},
    {PropertyId::server_reference, PropertyType::text, in(Place::disconnect)},
    {PropertyId::authentication_method, PropertyType::text, in(Place::connect)},
    {PropertyId::authentication_data, PropertyType::binary, in(Place::connect)},
    {PropertyId::request_problem_information, PropertyType::flag, in(Place::connect)},
    {PropertyId::request_response_information, PropertyType::flag, in(Place::connect)},
    {PropertyId::receive_maximum, PropertyType::two_bytes, in(Place::connect), false},
    {PropertyId::topic_alias_maximum, PropertyType::two_bytes, in(Place::connect)},
    {PropertyId::maximum_packet_size, PropertyType::four_bytes, in(Place::connect), false},
});

const PropertyRule* rule_for(PropertyId id) {
  const auto* rule = std::ranges::find(property_rules, id, &PropertyRule::id);
  return rule != property_rules.end() ? rule : nullptr;
}

}  // namespace

Property Properties::read_one(PacketReader& reader) {
  Property property{static_cast<PropertyId>(reader.byte())};
  const PropertyRule* rule = rule_for(property.id);
  if (rule == nullptr) {
    reader.fail("it has a property that no client may send");
    return property;
  }
  switch (rule->type) {
    case PropertyType::flag: property.number = reader.byte(); break;
    case PropertyType::two_bytes: property.number = reader.integer<std::uint16_t>(); break;
    case PropertyType::four_bytes: property.number = reader.integer<std::uint32_t>(); break;
    case PropertyType::variable_integer: property.number = reader.variable_integer(); break;
    case PropertyType::text_pair: property.name = reader.text(); [[fallthrough]];
    case PropertyType::text: property.bytes = reader.text(); break;
    case PropertyType::binary: property.bytes = reader.binary(); break;
  }
  if (rule->type == PropertyType::flag && property.number > 1) reader.forbid("a property that must be 0 or 1 is not");
  if (!rule->may_be_zero && property.number == 0) reader.forbid("a property that must not be 0 is");
  return property;
}

Properties Properties::validate(std::string_view encoded, Place place, PacketReader& packet) {
  Properties properties;
  PacketReader reader(encoded);
  if (encoded.size() > most_property_bytes)
    reader.forbid("its properties take more than the limit of 120 KiB", Reason::packet_too_large);
  while (!reader.rest().empty()) {
    const PropertyId id = read_one(reader).id;
    if (!reader.ok()) break;
    if (id == PropertyId::subscription_identifier && place == Place::publish)
      reader.forbid("only a server may send it with a subscription identifier");
    if ((rule_for(id)->places & in(place)) == 0) reader.fail("it has a property that belongs to another packet");
    if (properties.has(id) && id != PropertyId::user_property) reader.forbid("it has a property twice");
    properties.present_ |= bit(id);
  }
  packet.adopt_failure(reader);
  if (!reader.ok()) return {};
  properties.encoded_ = encoded;
  return properties;
}

std::optional<std::uint32_t> Properties::number(PropertyId id) const {
  std::optional<std::uint32_t> found;
  if (!has(id)) return found;
  for_each([&](const Property& property) {
    if (property.id == id) found = property.number;
  });
  return found;
}

}  // namespace leveret::mqtt
