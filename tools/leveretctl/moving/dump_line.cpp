#include "tools/leveretctl/moving/dump_line.h"

#include <fmt/format.h>
#include <stdexcept>

#include "common/base64.h"
#include "protocol/properties.h"
#include "tools/leveretctl/api_client.h"
#include "tools/leveretctl/fields.h"
#include "tools/leveretctl/moving/members.h"

namespace leveret::ctl {
namespace {

std::string text_field(const json::value& line, std::string_view name) {
  if (!member(line, name).is_string()) throw std::runtime_error(fmt::format("{}: expected a string", name));
  return text_member(line, name);
}

std::string base64_field(const json::value& line, std::string_view name) {
  auto bytes = from_base64(text_field(line, name));
  if (!bytes) throw std::runtime_error(fmt::format("{}: not base64", name));
  return std::move(*bytes);
}

bool has_name(const json::value& line, const std::string& name) {
  return !member(line, name).is_null() || !member(line, "raw_" + name).is_null();
}

std::string name_field(const json::value& line, const std::string& name) {
  std::string bytes =
      member(line, "raw_" + name).is_null() ? text_field(line, name) : base64_field(line, "raw_" + name);
  if (bytes.size() > protocol::max_short_string)
    throw std::runtime_error(name + ": longer than the limit of 255 bytes");
  return bytes;
}

std::string properties_field(const json::value& line) {
  if (!member(line, "raw_properties").is_null()) {
    std::string bytes = base64_field(line, "raw_properties");
    protocol::Reader reader(bytes);
    std::ignore = protocol::Properties::read(reader);
    if (!reader.ok()) throw std::runtime_error(fmt::format("raw_properties: cannot be decoded: {}", reader.failure()));
    return bytes;
  }
  const json::value& properties = member(line, "properties");
  if (properties.is_null()) return encode_properties({{"delivery_mode", 2}});
  std::string bytes;
  try {
    bytes = encode_properties(properties.as_object());
  } catch (const std::exception&) {
    throw std::runtime_error("properties: expected an object of a message's properties, each of its own type");
  }
  // The encoder skips a name that it does not know.
  for (const auto& property : properties.get_object()) {
    if (encode_properties({{property.key(), property.value()}}) == encode_properties({}))
      throw std::runtime_error(fmt::format("properties: a message has no property '{}'", property.key()));
  }
  return bytes;
}

}  // namespace

std::string dump_line(json::object item) {
  if (!item.contains("raw_properties"))
    throw std::runtime_error("this broker is too old to give messages byte for byte");
  json::object line;
  const auto keep = [&](std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      if (item.contains(name)) line[name] = std::move(item[name]);
    }
  };
  if (item.contains("key")) {
    keep({"key", "raw_key"});
  } else {
    keep({"exchange", "raw_exchange", "routing_key", "raw_routing_key"});
  }
  keep({"properties", "raw_properties", "payload", "payload_encoding"});
  return serialize(line);
}

RawMessage message_in_line(std::string_view line) {
  json::error_code error;
  const json::value fields = json::parse(line, error, {}, deep_json());
  if (error) throw std::runtime_error("not valid JSON: " + error.message());
  if (!fields.is_object()) throw std::runtime_error("expected a JSON object");
  const json::value& encoding = member(fields, "payload_encoding");
  if (!encoding.is_null() && encoding != "string" && encoding != "base64")
    throw std::runtime_error("payload_encoding: expected string or base64");
  return {has_name(fields, "exchange") ? name_field(fields, "exchange") : "",
          name_field(fields, has_name(fields, "key") ? "key" : "routing_key"), properties_field(fields),
          encoding == "base64" ? base64_field(fields, "payload") : text_field(fields, "payload")};
}

}  // namespace leveret::ctl
