#include "server/base/table_json.h"

#include <boost/json/serialize.hpp>
#include <boost/json/visit.hpp>
#include <cmath>
#include <fmt/format.h>

#include "common/utf8.h"

namespace leveret {
namespace {

// Boost's own serializer would pass on bytes that are not UTF-8, and writes 12.5 as 1.25E1.
class TextWriter {
 public:
  TextWriter(std::string& out, InvalidBytes invalid) : out_(out), invalid_(invalid) {}

  void write(const boost::json::value& value) {
    boost::json::visit([this](const auto& content) { write_value(content); }, value);
  }

 private:
  void write_value(std::nullptr_t) { out_ += "null"; }
  void write_value(std::integral auto number) { out_ += fmt::to_string(number); }
  void write_value(const boost::json::string& text) { write_text(text); }

  // A whole number keeps its decimal point, so that it is read back as a double.
  void write_value(double number) {
    if (!std::isfinite(number)) return write_value(nullptr);
    const std::string text = fmt::to_string(number);
    out_ += text;
    if (text.find_first_of(".e") == std::string::npos) out_ += ".0";
  }

  void write_value(const boost::json::array& items) {
    out_ += '[';
    for (const boost::json::value& item : items) {
      if (&item != items.begin()) out_ += ',';
      write(item);
    }
    out_ += ']';
  }

  void write_value(const boost::json::object& members) {
    out_ += '{';
    for (const auto& member : members) {
      if (&member != members.begin()) out_ += ',';
      write_text(member.key());
      out_ += ':';
      write(member.value());
    }
    out_ += '}';
  }

  void write_text(std::string_view text) {
    const auto is_plain = [](char byte) { return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\'; };
    if (std::ranges::all_of(text, is_plain)) {
      out_.append(1, '"').append(text).append(1, '"');
    } else if (invalid_ == InvalidBytes::replaced) {
      out_ += serialize(boost::json::string(as_utf8(text)));
    } else {
      write_with_escapes(text);
    }
  }

  void write_with_escapes(std::string_view text) {
    out_ += '"';
    split_utf8(
        text,
        [this](std::string_view valid) {
          const std::string quoted = serialize(boost::json::string(valid));
          out_.append(quoted, 1, quoted.size() - 2);
        },
        [this](unsigned char byte) { out_ += fmt::format("\\udc{:02x}", byte); });
    out_ += '"';
  }

  std::string& out_;
  InvalidBytes invalid_;
};

boost::json::value field_json(const protocol::FieldValue& value) {
  using protocol::load_integer;
  if (const auto flag = value.as_boolean()) return *flag;
  if (const auto integer = value.as_integer()) return *integer;
  if (const auto real = value.as_real()) return std::isfinite(*real) ? boost::json::value(*real) : nullptr;
  if (const auto decimal = value.as_decimal()) return *decimal;
  if (const auto table = value.as_table()) return to_json(*table);
  if (const auto array = value.as_array()) {
    boost::json::array items;
    for (const protocol::FieldValue& item : *array) items.push_back(field_json(item));
    return items;
  }
  switch (value.type) {
    case protocol::FieldType::timestamp: return load_integer<std::uint64_t>(value.payload.data());
    case protocol::FieldType::none: return nullptr;
    default: return boost::json::string(value.payload);
  }
}

}  // namespace

std::string to_text(const boost::json::value& value, InvalidBytes invalid) {
  std::string text;
  TextWriter(text, invalid).write(value);
  return text;
}

boost::json::object to_json(protocol::TableView table) {
  boost::json::object object;
  for (const protocol::Field& field : table) object[as_utf8(field.name)] = field_json(field.value);
  return object;
}

}  // namespace leveret
