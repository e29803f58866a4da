#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "protocol/buffer.h"
#include "protocol/field_table.h"

namespace leveret::protocol {

// The properties are listed in wire order.
enum class Property : std::uint8_t {
  content_type,
  content_encoding,
  headers,
  delivery_mode,
  priority,
  correlation_id,
  reply_to,
  expiration,
  message_id,
  timestamp,
  type,
  user_id,
  app_id,
  cluster_id,
};

// The names are in the order of the Property enum.
inline constexpr std::array<std::string_view, 14> property_names{
    "content_type", "content_encoding", "headers",   "delivery_mode", "priority", "correlation_id", "reply_to",
    "expiration",   "message_id",       "timestamp", "type",          "user_id",  "app_id",         "cluster_id"};

// A message's basic properties, as views of their bytes without any length.
class Properties {
 public:
  // Reads the flags and values that take the rest of `reader`, and fails it if they are malformed.
  [[nodiscard]] static Properties read(Reader& reader);
  // Requires bytes that read() has already accepted.
  [[nodiscard]] static Properties of(std::string_view validated);

  [[nodiscard]] static bool has_headers(std::string_view validated) {
    return (load_integer<std::uint16_t>(validated.data()) & flag(Property::headers)) != 0;
  }

  [[nodiscard]] bool has(Property property) const { return (flags_ & flag(property)) != 0; }
  // Returns an empty view if the property is absent.
  [[nodiscard]] std::string_view operator[](Property property) const {
    if (!has(property)) return {};
    const Span& value = values_[static_cast<std::size_t>(property)];
    return {value.data, value.size};
  }
  [[nodiscard]] TableView headers() const { return TableView((*this)[Property::headers]); }
  [[nodiscard]] bool persistent() const { return (*this)[Property::delivery_mode] == "\2"; }

  [[nodiscard]] std::uint8_t priority() const {
    return has(Property::priority) ? static_cast<std::uint8_t>((*this)[Property::priority].front()) : 0;
  }

  void set(Property property, std::string_view value) {
    flags_ |= flag(property);
    values_[static_cast<std::size_t>(property)] = {value.data(), value.size()};
  }
  void erase(Property property) { flags_ &= static_cast<std::uint16_t>(~flag(property)); }

  void write(Buffer& out) const;
  // Returns the encoded properties, without the `removed` headers and with the `added` headers appended.
  [[nodiscard]] Buffer with_headers(std::initializer_list<std::string_view> removed, TableView added = {}) const;

 private:
  static constexpr std::size_t count = static_cast<std::size_t>(Property::cluster_id) + 1;
  static constexpr std::uint16_t flag(Property property) {
    return static_cast<std::uint16_t>(0x8000U >> static_cast<unsigned>(property));
  }
  static Properties read(Reader& reader, bool validate_headers);

  // Has no constructor, so that a publish does not pay for clearing the properties it lacks.
  struct Span {
    const char* data;
    std::size_t size;
  };

  std::uint16_t flags_ = 0;
  std::array<Span, count> values_;
};

}  // namespace leveret::protocol
