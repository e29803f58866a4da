#include "server/definitions/json_entry.h"

#include <boost/algorithm/string.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cmath>
#include <fmt/core.h>
#include <utility>

#include "server/topology/argument_reader.h"

namespace leveret {

namespace json = boost::json;

namespace {

// JSON has one kind of number, and many programs write a whole one as 5000.0 or 5e3.
std::optional<std::int64_t> whole_number(const json::value& value) {
  if (value.is_int64()) return value.get_int64();
  if (!value.is_double()) return std::nullopt;
  const double real = value.get_double();
  if (real != std::trunc(real) || std::abs(real) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(real);
}

const json::value& empty_object() {
  static const json::value empty = json::object();
  return empty;
}

}  // namespace

JsonEntry::JsonEntry(const json::value& value, std::string place, DefinitionErrors* errors)
    : object_(value.if_object()), place_(std::move(place)), errors_(errors) {
  if (object_ == nullptr) throw InvalidDefinitions((place_.empty() ? "the document" : place_) + ": expected an object");
}

const json::value* JsonEntry::find(std::string_view field) {
  read_.emplace(field);
  const json::value* value = object_->if_contains(field);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

std::string JsonEntry::text(std::string_view field, std::optional<std::string_view> otherwise) {
  const json::value* value = find(field);
  if (value != nullptr && value->is_string()) return std::string(value->get_string());
  if (value != nullptr || !otherwise) reject(field, value != nullptr ? "expected a string" : "missing");
  return std::string(otherwise.value_or(""));
}

std::string JsonEntry::name(std::string_view field, std::optional<std::string_view> otherwise) {
  std::string value = text(field, otherwise);
  if (value.size() > protocol::max_short_string) reject(field, "longer than the limit of 255 bytes");
  return value;
}

bool JsonEntry::flag(std::string_view field, bool otherwise) {
  const json::value* value = find(field);
  if (value == nullptr) return otherwise;
  if (*value == true || *value == "true") return true;
  if (*value != false && *value != "false") reject(field, "expected true or false");
  return false;
}

std::int64_t JsonEntry::integer(std::string_view field, std::int64_t otherwise) {
  const json::value* value = find(field);
  if (value == nullptr) return otherwise;
  const auto number =
      value->is_string() ? loose_integer({protocol::FieldType::text, value->get_string()}) : whole_number(*value);
  if (!number) reject(field, "expected a whole number");
  return number.value_or(0);
}

std::uint64_t JsonEntry::count(std::string_view field, std::uint64_t otherwise) {
  if (find(field) == nullptr) return otherwise;
  const std::int64_t number = integer(field, 0);
  if (number >= 0) return static_cast<std::uint64_t>(number);
  reject(field, "expected 0 or more");
  return 0;
}

Pattern JsonEntry::pattern(std::string_view field) {
  Pattern pattern(text(field));
  if (!pattern.error().empty()) reject(field, "not a regular expression: " + pattern.error());
  return pattern;
}

std::vector<std::string> JsonEntry::words(std::string_view field) {
  std::vector<std::string> words;
  const json::value* value = find(field);
  if (value != nullptr && value->is_array()) {
    for (const json::value& item : value->get_array()) {
      if (item.is_string()) {
        words.emplace_back(item.get_string());
      } else {
        reject(field, "expected only strings");
      }
    }
  } else {
    boost::split(words, text(field, ""), boost::is_any_of(","));
  }
  for (std::string& word : words) boost::trim(word);
  std::erase(words, "");
  return words;
}

const json::object& JsonEntry::object(std::string_view field) {
  const json::value* value = find(field);
  if (value != nullptr && value->is_object()) return value->get_object();
  // The exports of older releases have Erlang's empty list for an empty object.
  if (value != nullptr && *value != json::array()) reject(field, "expected an object");
  return empty_object().get_object();
}

protocol::Table JsonEntry::table(std::string_view field) {
  const json::object& fields = object(field);
  return protocol::Table::build([&](protocol::FieldWriter& out) { write_fields(out, fields, std::string(field)); });
}

protocol::Table JsonEntry::settings(std::string_view field) {
  json::object fields = object(field);
  for (auto& member : fields) {
    if (const auto number = whole_number(member.value())) member.value() = *number;
  }
  return protocol::Table::build([&](protocol::FieldWriter& out) { write_fields(out, fields, std::string(field)); });
}

JsonEntry JsonEntry::entry(std::string_view field) {
  return {object(field).empty() ? empty_object() : *find(field), place_of(field), errors_};
}

// The text must be readable again as part of an export, where it is two levels down. A number such as 1e999 is read as
// infinity, which JSON has no way to write.
std::string JsonEntry::serialized() {
  std::string text = serialize(*object_);
  boost::system::error_code error;
  json::parse_options options;
  options.max_depth = most_json_depth - 2;
  std::ignore = json::parse(text, error, {}, options);
  if (error == json::error::too_deep) {
    reject("", fmt::format("nested deeper than the limit of {}", options.max_depth));
  } else if (error) {
    reject("", "it has a number that is too large, or a name that is not UTF-8");
  }
  return text;
}

std::vector<JsonEntry> JsonEntry::entries(std::string_view field) {
  std::vector<JsonEntry> entries;
  const json::value* value = find(field);
  if (value != nullptr && !value->is_array()) reject(field, "expected an array");
  if (value == nullptr || !value->is_array()) return entries;
  for (std::size_t position = 0; const json::value& item : value->get_array()) {
    std::string place = fmt::format("{}[{}]", field, position++);
    if (item.is_object()) {
      entries.emplace_back(item, std::move(place), errors_);
    } else {
      reject(place, "expected an object");
    }
  }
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

std::string JsonEntry::place_of(std::string_view field) const {
  return fmt::format("{}{}{}", place_, place_.empty() || field.empty() ? "" : ".", field);
}

void JsonEntry::reject(std::string_view field, std::string_view cause) {
  if (errors_ == nullptr) fail(field, cause);
  if (rejected_.contains(field)) return;
  if (rejected_.size() < DefinitionErrors::most_kept) rejected_.emplace(field);
  errors_->add(fmt::format("{}: {}", place_of(field), cause));
}

void JsonEntry::fail(std::string_view field, std::string_view cause) const {
  throw InvalidDefinitions(fmt::format("{}: {}", place_of(field), cause));
}

void JsonEntry::write(protocol::FieldWriter& out, const json::value& value, const std::string& field) {
  switch (value.kind()) {
    case json::kind::uint64: reject(field, "too large for a 64-bit signed number"); [[fallthrough]];
    case json::kind::null: out.copy(protocol::FieldValue{}); break;
    case json::kind::bool_: out.boolean(value.get_bool()); break;
    case json::kind::int64: out.integer(value.get_int64()); break;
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

void JsonEntry::write_fields(protocol::FieldWriter& out, const json::object& object, const std::string& field) {
  for (const auto& [name, value] : object) {
    if (name.size() <= protocol::max_short_string) {
      write(out.name(name), value, fmt::format("{}.{}", field, std::string_view(name)));
    } else {
      reject(field, "a name in it is longer than the limit of 255 bytes");
    }
  }
}

}  // namespace leveret
