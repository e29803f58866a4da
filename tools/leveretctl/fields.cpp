#include "tools/leveretctl/fields.h"

#include <array>
#include <cmath>
#include <fmt/format.h>
#include <span>
#include <stdexcept>

#include "common/utf8.h"

namespace leveret::ctl {
namespace {

using Basic = amqp_basic_properties_t;

struct TextProperty {
  const char* name;
  amqp_flags_t flag;
  amqp_bytes_t Basic::* member;
};

constexpr std::array<TextProperty, 9> text_properties{{
    {"content_type", AMQP_BASIC_CONTENT_TYPE_FLAG, &Basic::content_type},
    {"content_encoding", AMQP_BASIC_CONTENT_ENCODING_FLAG, &Basic::content_encoding},
    {"correlation_id", AMQP_BASIC_CORRELATION_ID_FLAG, &Basic::correlation_id},
    {"reply_to", AMQP_BASIC_REPLY_TO_FLAG, &Basic::reply_to},
    {"expiration", AMQP_BASIC_EXPIRATION_FLAG, &Basic::expiration},
    {"message_id", AMQP_BASIC_MESSAGE_ID_FLAG, &Basic::message_id},
    {"type", AMQP_BASIC_TYPE_FLAG, &Basic::type},
    {"user_id", AMQP_BASIC_USER_ID_FLAG, &Basic::user_id},
    {"app_id", AMQP_BASIC_APP_ID_FLAG, &Basic::app_id},
}};

json::value finite(double number) { return std::isfinite(number) ? json::value(number) : json::value(); }

json::value field_to_json(const amqp_field_value_t& field) {
  const auto& value = field.value;
  switch (field.kind) {
    case AMQP_FIELD_KIND_BOOLEAN: return value.boolean != 0;
    case AMQP_FIELD_KIND_I8: return value.i8;
    case AMQP_FIELD_KIND_U8: return value.u8;
    case AMQP_FIELD_KIND_I16: return value.i16;
    case AMQP_FIELD_KIND_U16: return value.u16;
    case AMQP_FIELD_KIND_I32: return value.i32;
    case AMQP_FIELD_KIND_U32: return value.u32;
    case AMQP_FIELD_KIND_I64: return value.i64;
    case AMQP_FIELD_KIND_U64:
    case AMQP_FIELD_KIND_TIMESTAMP: return value.u64;
    case AMQP_FIELD_KIND_F32: return finite(value.f32);
    case AMQP_FIELD_KIND_F64: return finite(value.f64);
    case AMQP_FIELD_KIND_DECIMAL:
      return static_cast<std::int32_t>(value.decimal.value) / std::pow(10, value.decimal.decimals);
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES: return json::string(as_utf8(view_of(value.bytes)));
    case AMQP_FIELD_KIND_TABLE: return to_json(value.table);
    case AMQP_FIELD_KIND_ARRAY: {
      json::array items;
      for (const amqp_field_value_t& item :
           std::span(value.array.entries, static_cast<std::size_t>(value.array.num_entries)))
        items.push_back(field_to_json(item));
      return items;
    }
    default: return nullptr;
  }
}

}  // namespace

amqp_bytes_t short_string(std::string_view text) {
  if (text.size() > 255)
    throw std::runtime_error(fmt::format("'{}...' is longer than the limit of 255 bytes", text.substr(0, 20)));
  return bytes_of(text);
}

json::object to_json(const amqp_table_t& table) {
  json::object object;
  for (const amqp_table_entry_t& entry : std::span(table.entries, static_cast<std::size_t>(table.num_entries)))
    object[as_utf8(view_of(entry.key))] = field_to_json(entry.value);
  return object;
}

json::object to_json(const Basic& properties) {
  const auto has = [&](amqp_flags_t flag) { return (properties._flags & flag) != 0; };
  json::object object;
  for (const auto& [name, flag, member] : text_properties) {
    if (has(flag)) object[name] = as_utf8(view_of(properties.*member));
  }
  if (has(AMQP_BASIC_DELIVERY_MODE_FLAG)) object["delivery_mode"] = properties.delivery_mode;
  if (has(AMQP_BASIC_PRIORITY_FLAG)) object["priority"] = properties.priority;
  if (has(AMQP_BASIC_TIMESTAMP_FLAG)) object["timestamp"] = properties.timestamp;
  if (has(AMQP_BASIC_HEADERS_FLAG)) object["headers"] = to_json(properties.headers);
  return object;
}

amqp_table_t FieldEncoder::table(const json::object& object, std::optional<std::string_view> timestamp) {
  std::vector<amqp_table_entry_t>& entries = tables_.emplace_back();
  for (const auto& member : object) {
    entries.push_back({short_string(member.key()), field(member.value())});
    if (std::string_view(member.key()) == timestamp)
      entries.back().value = {AMQP_FIELD_KIND_TIMESTAMP, {.u64 = member.value().to_number<std::uint64_t>()}};
  }
  return {static_cast<int>(entries.size()), entries.data()};
}

Basic FieldEncoder::properties(const json::object& object) {
  Basic properties{};
  const auto find = [&](const char* name, amqp_flags_t flag) {
    if (object.contains(name)) properties._flags |= flag;
    return object.if_contains(name);
  };
  for (const auto& [name, flag, member] : text_properties) {
    if (const auto* text = find(name, flag)) properties.*member = short_string(text->as_string());
  }
  if (const auto* mode = find("delivery_mode", AMQP_BASIC_DELIVERY_MODE_FLAG))
    properties.delivery_mode = mode->to_number<std::uint8_t>();
  if (const auto* level = find("priority", AMQP_BASIC_PRIORITY_FLAG))
    properties.priority = level->to_number<std::uint8_t>();
  if (const auto* time = find("timestamp", AMQP_BASIC_TIMESTAMP_FLAG))
    properties.timestamp = time->to_number<std::uint64_t>();
  if (const auto* headers = find("headers", AMQP_BASIC_HEADERS_FLAG)) properties.headers = table(headers->as_object());
  return properties;
}

amqp_field_value_t FieldEncoder::field(const json::value& value) {
  if (value.is_bool()) return {AMQP_FIELD_KIND_BOOLEAN, {.boolean = value.get_bool() ? 1 : 0}};
  if (value.is_int64()) return {AMQP_FIELD_KIND_I64, {.i64 = value.get_int64()}};
  if (value.is_number()) return {AMQP_FIELD_KIND_F64, {.f64 = value.to_number<double>()}};
  if (value.is_string()) return {AMQP_FIELD_KIND_UTF8, {.bytes = bytes_of(value.get_string())}};
  if (value.is_object()) return {AMQP_FIELD_KIND_TABLE, {.table = table(value.get_object())}};
  if (value.is_null()) return {AMQP_FIELD_KIND_VOID, {}};
  std::vector<amqp_field_value_t>& items = arrays_.emplace_back();
  for (const json::value& item : value.get_array()) items.push_back(field(item));
  return {AMQP_FIELD_KIND_ARRAY, {.array = {static_cast<int>(items.size()), items.data()}}};
}

DecodedProperties::DecodedProperties(std::string_view bytes) {
  init_amqp_pool(&pool_, 1024);
  if (amqp_decode_properties(AMQP_BASIC_CLASS, &pool_, bytes_of(bytes), &decoded_) >= 0) return;
  empty_amqp_pool(&pool_);
  throw std::runtime_error("a message's properties cannot be decoded");
}

std::string encode_properties(const json::object& object) {
  FieldEncoder encoder;
  Basic properties = encoder.properties(object);
  // The shortest JSON for a field, a digit and a comma in an array, takes 9 bytes.
  std::string bytes(16 + 5 * serialize(object).size(), '\0');
  const int size = amqp_encode_properties(AMQP_BASIC_CLASS, &properties, bytes_of(bytes));
  if (size < 0) throw std::runtime_error("a message's properties cannot be encoded");
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

json::object parse_assignments(const std::vector<std::string>& assignments) {
  json::object object;
  for (const std::string_view assignment : assignments) {
    const std::size_t sign = assignment.find('=');
    if (sign == 0 || sign == std::string_view::npos)
      throw std::runtime_error(fmt::format("expected NAME=VALUE, not '{}'", assignment));
    json::error_code not_json;
    const json::value typed = json::parse(assignment.substr(sign + 1), not_json);
    object[assignment.substr(0, sign)] = not_json ? json::value(assignment.substr(sign + 1)) : typed;
  }
  return object;
}

}  // namespace leveret::ctl
