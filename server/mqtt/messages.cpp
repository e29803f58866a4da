#include "server/mqtt/messages.h"

#include <boost/algorithm/string/predicate.hpp>

#include "protocol/field_writer.h"
#include "server/exchanges/last_value/headers.h"
#include "server/mqtt/topics.h"

namespace leveret::mqtt {
namespace {

using protocol::FieldValue;
using protocol::FieldWriter;
using protocol::max_short_string;
using BasicProperty = protocol::Property;

constexpr std::string_view qos_header = "x-mqtt-qos";
constexpr std::string_view format_header = "x-mqtt-payload-format";
constexpr std::string_view escaped_header = "x-mqtt-property";

// A string that is one of AMQP's properties if it fits, and otherwise a header.
struct StringProperty {
  PropertyId id;
  BasicProperty basic;
  std::string_view header;
};

constexpr std::array<StringProperty, 3> string_properties{{
    {PropertyId::content_type, BasicProperty::content_type, "x-mqtt-content-type"},
    {PropertyId::response_topic, BasicProperty::reply_to, "x-mqtt-response-topic"},
    {PropertyId::correlation_data, BasicProperty::correlation_id, "x-mqtt-correlation-data"},
}};

bool is_own_header(std::string_view name) { return boost::istarts_with(name, "x-lvc-") || name.starts_with("x-mqtt-"); }

bool is_response_topic(std::string_view text) {
  return !text.empty() && text.find_first_of("+#") == std::string_view::npos;
}

// A user property must reach subscribers unchanged, so one that the broker would act on or remove is wrapped.
void write_user_property(FieldWriter& headers, const Property& property) {
  const std::string_view name = property.name;
  if (name.size() > max_short_string || is_own_header(name) || name.starts_with("x-leveret-") || name == "CC" ||
      name == "BCC") {
    headers.name(escaped_header).array([&] { headers.text(name).text(property.bytes); });
  } else {
    headers.name(name).text(property.bytes);
  }
}

// `reply_key` is room for the response topic as a key.
void write_string_property(const Property& property, protocol::Properties& basic, FieldWriter& headers,
                           NameBuffer& reply_key) {
  const auto* known = std::ranges::find(string_properties, property.id, &StringProperty::id);
  if (known == string_properties.end()) return;
  std::string_view value = property.bytes;
  const bool fits = property.id == PropertyId::response_topic ? !key_of(property.bytes, reply_key, value)
                                                              : value.size() <= max_short_string;
  if (fits) {
    basic.set(known->basic, value);
  } else {
    headers.name(known->header).text(property.bytes);
  }
}

std::optional<std::string> as_user_value(const FieldValue& value) {
  if (const auto text = value.as_text()) return std::string(*text);
  if (const auto integer = value.as_integer()) return std::to_string(*integer);
  if (const auto real = value.as_real()) return fmt::format("{}", *real);
  if (const auto flag = value.as_boolean()) return *flag ? "true" : "false";
  return std::nullopt;
}

bool is_string(std::string_view bytes) { return bytes.size() <= longest_string && is_text(bytes); }

void add_user_property(PropertyWriter& out, const protocol::Field& header) {
  std::vector<std::string> pair;
  if (header.name == escaped_header) {
    for (const FieldValue& item : header.value.as_array().value_or(protocol::ArrayView()))
      pair.emplace_back(item.payload);
  } else if (auto value = is_own_header(header.name) ? std::nullopt : as_user_value(header.value)) {
    pair = {std::string(header.name), std::move(*value)};
  }
  if (pair.size() == 2 && std::ranges::all_of(pair, is_string)) out.user_property(pair[0], pair[1]);
}

// An AMQP client may have written anything, and what MQTT does not allow is left out.
void add_string_property(PropertyWriter& out, const protocol::Properties& basic, const StringProperty& property) {
  NameBuffer buffer;
  std::optional<std::string_view> value = basic.headers()[property.header].as_text();
  if (basic.has(property.basic)) {
    value = basic[property.basic];
    if (property.id == PropertyId::response_topic) value = topic_of(*value, buffer);
  }
  if (!value || value->size() > longest_string) return;
  if (property.id != PropertyId::correlation_data && !is_text(*value)) return;
  if (property.id != PropertyId::response_topic || is_response_topic(*value)) out.string(property.id, *value);
}

}  // namespace

MessageMaker::MessageMaker() {
  for (const Effect effect : {Effect::pass, Effect::put, Effect::erase}) {
    for (std::uint8_t qos = 0; qos < 3; ++qos)
      std::ignore = encode({.qos = qos}, effect, plain_.at(static_cast<std::size_t>(effect)).at(qos));
  }
}

MaybeFailure MessageMaker::make(const Publish& publish, Envelope envelope, MessagePtr& message) const {
  Effect effect = Effect::pass;
  if (publish.retain) effect = publish.payload.empty() ? Effect::erase : Effect::put;
  if (publish.properties.has_other_than(PropertyId::topic_alias))
    return make_with_properties(publish, effect, envelope, message);
  envelope.properties = plain_[static_cast<std::size_t>(effect)][publish.qos].view();
  message = Message::create(envelope, {.persistent = publish.qos > 0}, publish.payload);
  return std::nullopt;
}

[[gnu::noinline]] MaybeFailure MessageMaker::make_with_properties(const Publish& publish, Effect effect,
                                                                  Envelope envelope, MessagePtr& message) {
  protocol::Buffer properties;
  if (auto refusal = encode(publish, effect, properties)) return refusal;
  envelope.properties = properties.view();
  MessageTraits traits{.persistent = publish.qos > 0};
  if (const auto expiry = publish.properties.number(PropertyId::message_expiry))
    traits.expiration = std::chrono::seconds(*expiry);
  message = Message::create(envelope, traits, publish.payload);
  return std::nullopt;
}

MaybeFailure MessageMaker::encode(const Publish& publish, Effect effect, protocol::Buffer& out) {
  protocol::Properties basic;
  protocol::Buffer table;
  FieldWriter headers(table);
  if (effect != Effect::put)
    headers.name(last_value::operation_header).text(effect == Effect::pass ? "pass" : "delete");
  if (publish.qos > 0) basic.set(BasicProperty::delivery_mode, "\2");
  if (publish.qos == 2) headers.name(qos_header).int32(2);

  std::string expiration;
  NameBuffer reply_key;
  bool has_valid_response_topic = true;
  publish.properties.for_each([&](const Property& property) {
    switch (property.id) {
      case PropertyId::user_property: return write_user_property(headers, property);
      case PropertyId::payload_format: headers.name(format_header).int32(property.number != 0 ? 1 : 0); return;
      case PropertyId::message_expiry:
        expiration = std::to_string(std::uint64_t{property.number} * 1000);
        return basic.set(BasicProperty::expiration, expiration);
      case PropertyId::response_topic: has_valid_response_topic = is_response_topic(property.bytes); [[fallthrough]];
      default: return write_string_property(property, basic, headers, reply_key);
    }
  });
  if (!has_valid_response_topic) return failure(Reason::protocol_error, "a response topic is empty, or has a wildcard");
  if (!table.empty()) basic.set(BasicProperty::headers, table.view());
  basic.write(out);
  if (out.size() <= most_property_bytes) return std::nullopt;
  return failure(Reason::packet_too_large, "a message's properties take more than the limit of {} bytes",
                 most_property_bytes);
}

[[gnu::noinline]] void Translator::read(std::string_view encoded) {
  const auto basic = protocol::Properties::of(last_properties_ = encoded);
  const protocol::TableView headers = basic.headers();
  const auto operation = headers[last_value::operation_header].as_text();
  last_.qos = basic.persistent() ? 1 : 0;
  if (basic.persistent() && headers[qos_header].as_integer() == 2) last_.qos = 2;
  last_.was_retained = operation != "pass";
  last_.is_replay = headers[last_value::replay_header].as_boolean() == true;
  last_.is_deletion = operation == "delete";
  last_.is_withheld = headers[last_value::reason_header].as_text().value_or("deleted") != "deleted" ||
                      headers.find(last_value::end_header) || headers.find(last_value::reset_header);

  last_.properties.clear();
  PropertyWriter out(last_.properties);
  if (const auto format = headers[format_header].as_integer())
    out.number(PropertyId::payload_format, static_cast<std::uint8_t>(*format == 1));
  for (const StringProperty& property : string_properties) add_string_property(out, basic, property);
  for (const protocol::Field& header : headers) add_user_property(out, header);
}

}  // namespace leveret::mqtt
