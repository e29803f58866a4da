#include "server/http/json_text.h"

#include <boost/json/serialize.hpp>
#include <boost/nowide/utf/convert.hpp>
#include <cmath>

namespace leveret::http {
namespace {

void make_utf8(boost::json::value& value) {
  if (boost::json::string* text = value.if_string()) {
    if (std::ranges::any_of(*text, [](char byte) { return static_cast<unsigned char>(byte) > 127; }))
      *text = as_utf8(*text);
  } else if (boost::json::array* items = value.if_array()) {
    for (boost::json::value& item : *items) make_utf8(item);
  } else if (boost::json::object* members = value.if_object()) {
    for (auto& member : *members) make_utf8(member.value());
  }
}

boost::json::value field_json(const protocol::FieldValue& value) {
  using protocol::load_integer;
  if (const auto flag = value.as_boolean()) return *flag;
  if (const auto integer = value.as_integer()) return *integer;
  if (const auto real = value.as_real()) return std::isfinite(*real) ? boost::json::value(*real) : nullptr;
  if (const auto table = value.as_table()) return to_json(*table);
  if (const auto array = value.as_array()) {
    boost::json::array items;
    for (const protocol::FieldValue& item : *array) items.push_back(field_json(item));
    return items;
  }
  switch (value.type) {
    case protocol::FieldType::timestamp: return load_integer<std::uint64_t>(value.payload.data());
    case protocol::FieldType::decimal:
      return load_integer<std::int32_t>(&value.payload[1]) / std::pow(10, static_cast<unsigned char>(value.payload[0]));
    case protocol::FieldType::none: return nullptr;
    default: return boost::json::string(value.payload);
  }
}

}  // namespace

std::string as_utf8(std::string_view bytes) {
  return boost::nowide::utf::convert_string<char>(bytes.data(), bytes.data() + bytes.size());
}

std::string to_text(boost::json::value value) {
  make_utf8(value);
  return serialize(value);
}

boost::json::object to_json(protocol::TableView table) {
  boost::json::object object;
  for (const protocol::Field& field : table) object[as_utf8(field.name)] = field_json(field.value);
  return object;
}

boost::json::value to_json(TimePoint time) {
  if (time == never) return nullptr;
  return std::chrono::floor<Milliseconds>(time.time_since_epoch()).count();
}

void add_reading(boost::json::object& object, std::string_view name, const Reading& reading) {
  object[name] = reading.total;
  object[std::string(name) + "_details"] = {{"rate", std::round(reading.rate * 10) / 10}};
}

}  // namespace leveret::http
