#include "protocol/field_table.h"

#include <bit>
#include <cmath>

namespace leveret::protocol {
namespace {

bool has_length(FieldType type) {
  return type == FieldType::text || type == FieldType::bytes || type == FieldType::array || type == FieldType::table;
}

void validate(FieldType container, std::string_view bytes, int depth, Reader& outer) {
  static_assert(max_table_depth == 100, "the message below names the limit");
  if (depth > max_table_depth) return outer.fail("tables are nested deeper than the limit of 100");
  Reader reader(bytes);
  while (!reader.rest().empty()) {
    if (container == FieldType::table) reader.short_string();
    const FieldValue value = FieldValue::read(reader);
    if (value.type == FieldType::table || value.type == FieldType::array) {
      validate(value.type, value.payload, depth + 1, reader);
    }
  }
  if (!reader.ok()) outer.fail(reader.failure());
}

TableView validated(std::string_view bytes, Reader& reader) {
  validate(FieldType::table, bytes, 1, reader);
  return reader.ok() ? TableView(bytes) : TableView();
}

}  // namespace

std::optional<std::size_t> fixed_size(FieldType type) {
  switch (type) {
    case FieldType::none: return 0;
    case FieldType::boolean:
    case FieldType::int8:
    case FieldType::uint8: return 1;
    case FieldType::int16:
    case FieldType::uint16: return 2;
    case FieldType::int32:
    case FieldType::uint32:
    case FieldType::float32: return 4;
    case FieldType::decimal: return 5;
    case FieldType::int64:
    case FieldType::int64_by_specification:
    case FieldType::float64:
    case FieldType::timestamp: return 8;
    default: return std::nullopt;
  }
}

FieldValue FieldValue::read(Reader& reader) {
  const auto type = static_cast<FieldType>(reader.integer<std::uint8_t>());
  if (has_length(type)) return {type, reader.long_string()};
  if (const auto size = fixed_size(type)) return {type, reader.bytes(*size)};
  reader.fail("a table holds a field of unknown type");
  return {};
}

std::optional<bool> FieldValue::as_boolean() const {
  return type == FieldType::boolean ? std::optional(payload.front() != 0) : std::nullopt;
}

std::optional<std::int64_t> FieldValue::as_integer() const {
  Reader reader(payload);
  switch (type) {
    case FieldType::int8: return reader.integer<std::int8_t>();
    case FieldType::uint8: return reader.integer<std::uint8_t>();
    case FieldType::int16: return reader.integer<std::int16_t>();
    case FieldType::uint16: return reader.integer<std::uint16_t>();
    case FieldType::int32: return reader.integer<std::int32_t>();
    case FieldType::uint32: return reader.integer<std::uint32_t>();
    case FieldType::int64:
    case FieldType::int64_by_specification: return reader.integer<std::int64_t>();
    default: return std::nullopt;
  }
}

std::optional<double> FieldValue::as_real() const {
  Reader reader(payload);
  if (type == FieldType::float32) return std::bit_cast<float>(reader.integer<std::uint32_t>());
  if (type == FieldType::float64) return std::bit_cast<double>(reader.integer<std::uint64_t>());
  return std::nullopt;
}

std::optional<double> FieldValue::as_decimal() const {
  if (type != FieldType::decimal) return std::nullopt;
  Reader reader(payload);
  const double scale = std::pow(10, reader.integer<std::uint8_t>());
  return reader.integer<std::int32_t>() / scale;
}

std::optional<std::string_view> FieldValue::as_text() const {
  return type == FieldType::text ? std::optional(payload) : std::nullopt;
}

std::optional<TableView> FieldValue::as_table() const {
  return type == FieldType::table ? std::optional(TableView(payload)) : std::nullopt;
}

std::optional<ArrayView> FieldValue::as_array() const {
  return type == FieldType::array ? std::optional(ArrayView(payload)) : std::nullopt;
}

bool equivalent(const FieldValue& left, const FieldValue& right) {
  if (left.type == right.type && left.payload == right.payload) return true;
  if (const auto integer = left.as_integer()) return integer == right.as_integer();
  if (const auto real = left.as_real()) return real == right.as_real();
  return false;
}

std::optional<FieldValue> TableView::find(std::string_view name) const {
  for (const Field& field : *this) {
    if (field.name == name) return field.value;
  }
  return std::nullopt;
}

TableView read_table(Reader& reader) { return validated(reader.long_string(), reader); }

TableView read_bare_table(Reader& reader) { return validated(reader.bytes(reader.rest().size()), reader); }

}  // namespace leveret::protocol
