#include "server/definitions/json_entry.h"

#include <fmt/core.h>

#include <boost/algorithm/string.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <utility>

#include "server/broker/argument_reader.h"
#include "server/definitions/import.h"

namespace leveret {

namespace json = boost::json;

JsonEntry::JsonEntry(const json::value& value, std::string place)
    : object_(value.if_object()), place_(std::move(place)) {
  if (object_ == nullptr) throw InvalidDefinitions((place_.empty() ? "the document" : place_) + ": expected an object");
}

const json::value* JsonEntry::find(std::string_view field) {
  read_.emplace(field);
  const json::value* value = object_->if_contains(field);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

std::string JsonEntry::text(std::string_view field, std::optional<std::string_view> otherwise) {
  const json::value* value = find(field);
  if (value == nullptr && otherwise) return std::string(*otherwise);
  if (value == nullptr) fail(field, "missing");
  if (!value->is_string()) fail(field, "expected a string");
  return std::string(value->get_string());
}

std::string JsonEntry::name(std::string_view field, std::optional<std::string_view> otherwise) {
  std::string value = text(field, otherwise);
  if (value.size() > protocol::max_short_string) fail(field, "longer than the limit of 255 bytes");
  return value;
}

bool JsonEntry::flag(std::string_view field, bool otherwise) {
  const json::value* value = find(field);
  if (value != nullptr && (*value == "true" || *value == "false")) return *value == "true";
  if (value != nullptr && !value->is_bool()) fail(field, "expected true or false");
  return value != nullptr ? value->get_bool() : otherwise;
}

std::int64_t JsonEntry::integer(std::string_view field, std::int64_t otherwise) {
  const json::value* value = find(field);
  if (value == nullptr || value->is_int64()) return value != nullptr ? value->get_int64() : otherwise;
  const auto number =
      value->is_string() ? loose_integer({protocol::FieldType::text, value->get_string()}) : std::nullopt;
  if (!number) fail(field, "expected a whole number");
  return *number;
}

std::uint64_t JsonEntry::count(std::string_view field, std::uint64_t otherwise) {
  if (find(field) == nullptr) return otherwise;
  const std::int64_t number = integer(field, 0);
  if (number < 0) fail(field, "expected 0 or more");
  return static_cast<std::uint64_t>(number);
}

Pattern JsonEntry::pattern(std::string_view field) {
  try {
    return Pattern(text(field));
  } catch (const std::invalid_argument& error) {
    fail(field, fmt::format("not a regular expression: {}", error.what()));
  }
}

std::vector<std::string> JsonEntry::words(std::string_view field) {
  std::vector<std::string> words;
  const json::value* value = find(field);
  if (value != nullptr && value->is_array()) {
    for (const json::value& item : value->get_array()) {
      if (!item.is_string()) fail(field, "expected only strings");
      words.emplace_back(item.get_string());
    }
  } else {
    boost::split(words, text(field, ""), boost::is_any_of(","));
  }
  for (std::string& word : words) boost::trim(word);
  std::erase(words, "");
  return words;
}

protocol::Table JsonEntry::table(std::string_view field) {
  const json::value* value = find(field);
  // Erlang's empty list, in the exports of older releases.
  if (value == nullptr || *value == json::array()) return {};
  if (!value->is_object()) fail(field, "expected an object");
  return protocol::Table::build(
      [&](protocol::FieldWriter& out) { write_fields(out, value->get_object(), std::string(field)); });
}

JsonEntry JsonEntry::entry(std::string_view field) {
  static const json::value nothing = json::object();
  const json::value* value = find(field);
  return {value != nullptr && *value != json::array() ? *value : nothing,
          fmt::format("{}{}{}", place_, place_.empty() ? "" : ".", field)};
}

// A number such as 1e999 is read as infinity, which JSON has no way to write.
std::string JsonEntry::serialized() const {
  std::string text = serialize(*object_);
  boost::system::error_code error;
  std::ignore = json::parse(text, error);
  if (error) throw InvalidDefinitions(place_ + ": a number in it is too large");
  return text;
}

std::vector<JsonEntry> JsonEntry::entries(std::string_view field) {
  std::vector<JsonEntry> entries;
  const json::value* value = find(field);
  if (value == nullptr) return entries;
  if (!value->is_array()) fail(field, "expected an array");
  for (const json::value& item : value->get_array())
    entries.emplace_back(item, fmt::format("{}[{}]", field, entries.size()));
  return entries;
}

std::vector<std::string> JsonEntry::unread() const {
  std::vector<std::string> fields;
  for (const auto& [field, value] : *object_) {
    const bool is_empty = value.is_null() || value == json::array() || value == json::object();
    if (!is_empty && !read_.contains(std::string_view(field))) fields.emplace_back(field);
  }
  return fields;
}

void JsonEntry::fail(std::string_view field, std::string_view cause) const {
  throw InvalidDefinitions(fmt::format("{}{}{}: {}", place_, place_.empty() ? "" : ".", field, cause));
}

void JsonEntry::write(protocol::FieldWriter& out, const json::value& value, const std::string& field) const {
  switch (value.kind()) {
    case json::kind::null: out.copy(protocol::FieldValue{}); break;
    case json::kind::bool_: out.boolean(value.get_bool()); break;
    case json::kind::int64: out.integer(value.get_int64()); break;
    case json::kind::uint64: fail(field, "too large for a 64-bit signed number");
    case json::kind::double_: out.real(value.get_double()); break;
    case json::kind::string: out.text(value.get_string()); break;
    case json::kind::object: out.table([&] { write_fields(out, value.get_object(), field); }); break;
    case json::kind::array:
      out.array([&] {
        for (const json::value& item : value.get_array()) write(out, item, field);
      });
      break;
  }
}

void JsonEntry::write_fields(protocol::FieldWriter& out, const json::object& object, const std::string& field) const {
  for (const auto& [name, value] : object) {
    if (name.size() > protocol::max_short_string) fail(field, "a name in it is longer than the limit of 255 bytes");
    write(out.name(name), value, fmt::format("{}.{}", field, std::string_view(name)));
  }
}

}  // namespace leveret
