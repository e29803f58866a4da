#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>

#include "protocol/wire.h"

// Field tables, read in place. A table is validated once, by read_table(); its views then cannot fail, and live as
// long as the bytes they were read from.
namespace leveret::protocol {

inline constexpr int max_table_depth = 100;

// These are RabbitMQ's type letters. Clients follow them where they differ from the specification's.
enum class FieldType : char {
  boolean = 't',
  int8 = 'b',
  uint8 = 'B',
  int16 = 's',
  uint16 = 'u',
  int32 = 'I',
  uint32 = 'i',
  int64 = 'l',
  int64_by_specification = 'L',
  float32 = 'f',
  float64 = 'd',
  decimal = 'D',
  timestamp = 'T',
  text = 'S',
  bytes = 'x',
  array = 'A',
  table = 'F',
  none = 'V',
};

// Returns the size of the type's values, or nullopt if they have a length prefix or the type is unknown.
[[nodiscard]] std::optional<std::size_t> fixed_size(FieldType type);

class TableView;
class ArrayView;

struct FieldValue {
  FieldType type = FieldType::none;
  std::string_view payload;  // Without the type letter or any length.

  [[nodiscard]] static FieldValue read(Reader& reader);

  // Each accessor returns nullopt if the value is of another kind.
  [[nodiscard]] std::optional<bool> as_boolean() const;
  [[nodiscard]] std::optional<std::int64_t> as_integer() const;
  [[nodiscard]] std::optional<double> as_real() const;
  [[nodiscard]] std::optional<double> as_decimal() const;
  [[nodiscard]] std::optional<std::string_view> as_text() const;
  [[nodiscard]] std::optional<TableView> as_table() const;
  [[nodiscard]] std::optional<ArrayView> as_array() const;
};

// Numbers are compared by value, whatever width each was sent in.
[[nodiscard]] bool equivalent(const FieldValue& left, const FieldValue& right);

struct Field {
  std::string_view name;
  FieldValue value;

  [[nodiscard]] static Field read(Reader& reader) { return {reader.short_string(), FieldValue::read(reader)}; }
};

template <typename Item>
class ItemRange {
 public:
  class Iterator {
   public:
    explicit Iterator(std::string_view bytes) : reader_(bytes) { ++*this; }
    const Item& operator*() const { return item_; }
    Iterator& operator++() {
      ended_ = reader_.rest().empty();
      if (!ended_) item_ = Item::read(reader_);
      return *this;
    }
    bool operator==(std::default_sentinel_t) const { return ended_; }

   private:
    Reader reader_;
    Item item_;
    bool ended_ = false;
  };

  ItemRange() = default;
  explicit ItemRange(std::string_view validated) : bytes_(validated) {}

  [[nodiscard]] Iterator begin() const { return Iterator(bytes_); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }

 private:
  std::string_view bytes_;
};

class ArrayView : public ItemRange<FieldValue> {
 public:
  using ItemRange::ItemRange;
};

class TableView : public ItemRange<Field> {
 public:
  using ItemRange::ItemRange;

  [[nodiscard]] std::optional<FieldValue> find(std::string_view name) const;
  // Returns a value of type `none` if the name is absent, so `table[name].as_text()` checks both presence and type.
  [[nodiscard]] FieldValue operator[](std::string_view name) const { return find(name).value_or(FieldValue{}); }
};

// Reads a length and a table, and fails `reader` if anything in the table is malformed.
[[nodiscard]] TableView read_table(Reader& reader);
// Reads and validates a table that has no length prefix and takes the rest of `reader`.
[[nodiscard]] TableView read_bare_table(Reader& reader);

}  // namespace leveret::protocol
