#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/buffer.h"
#include "protocol/field_table.h"

namespace leveret::protocol {

// Appends the items of a table or array to a buffer. In a table, name() comes before each value:
//   fields.name("count").integer(1).name("keys").array([&] { fields.text("a").text("b"); });
class FieldWriter {
 public:
  explicit FieldWriter(Buffer& out) : out_(out) {}

  FieldWriter& name(std::string_view name) {
    out_.extend(1 + name.size()).short_string(name);
    return *this;
  }

  FieldWriter& boolean(bool value) { return number(FieldType::boolean, static_cast<std::uint8_t>(value)); }
  FieldWriter& int32(std::int32_t value) { return number(FieldType::int32, value); }
  FieldWriter& integer(std::int64_t value) { return number(FieldType::int64, value); }
  FieldWriter& real(double value) { return number(FieldType::float64, std::bit_cast<std::uint64_t>(value)); }
  FieldWriter& timestamp(std::uint64_t seconds) { return number(FieldType::timestamp, seconds); }
  FieldWriter& text(std::string_view value) { return sized(FieldType::text, value); }
  FieldWriter& table(TableView value) { return sized(FieldType::table, value.bytes()); }
  FieldWriter& table(const std::invocable auto& fill) { return nested(FieldType::table, fill); }
  FieldWriter& array(const std::invocable auto& fill) { return nested(FieldType::array, fill); }
  FieldWriter& texts(const auto& items) {
    return array([&] {
      for (const auto& item : items) text(item);
    });
  }

  FieldWriter& copy(const FieldValue& value) {
    if (!fixed_size(value.type)) return sized(value.type, value.payload);
    start(value.type, value.payload.size()).bytes(value.payload);
    return *this;
  }
  FieldWriter& copy(const Field& field) { return name(field.name).copy(field.value); }

 private:
  using Length = std::uint32_t;

  Writer start(FieldType type, std::size_t size) {
    return out_.extend(1 + size).integer(static_cast<std::uint8_t>(type));
  }
  FieldWriter& number(FieldType type, std::integral auto value) {
    start(type, sizeof value).integer(value);
    return *this;
  }
  FieldWriter& sized(FieldType type, std::string_view payload) {
    start(type, sizeof(Length) + payload.size()).long_string(payload);
    return *this;
  }
  FieldWriter& nested(FieldType type, const auto& fill) {
    number(type, Length{0});
    const std::size_t begin = out_.size();
    fill();
    out_.overwrite(begin - sizeof(Length)).integer(static_cast<Length>(out_.size() - begin));
    return *this;
  }

  Buffer& out_;
};

// A table that owns its bytes.
class Table {
 public:
  Table() = default;
  explicit Table(TableView view) : bytes_(view.bytes()) {}

  [[nodiscard]] static Table build(const std::invocable<FieldWriter&> auto& fill) {
    Buffer buffer;
    FieldWriter fields(buffer);
    fill(fields);
    return Table(TableView(buffer.view()));
  }
  // Returns a copy with the fields in name order, so that equal tables have equal bytes.
  [[nodiscard]] static Table sorted(TableView view);

  [[nodiscard]] TableView view() const { return TableView(bytes_); }
  bool operator==(const Table&) const = default;

 private:
  std::string bytes_;
};

}  // namespace leveret::protocol
