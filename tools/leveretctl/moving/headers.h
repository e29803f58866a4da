#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "protocol/field_writer.h"
#include "protocol/properties.h"
#include "tools/leveretctl/raw_message.h"

namespace leveret::ctl {

// Reading and changing a message's properties, while every other byte of them stays as it is.

using protocol::FieldWriter;
using protocol::Properties;
using protocol::Property;

[[nodiscard]] inline std::string encoded(const Properties& properties) {
  protocol::Buffer bytes;
  properties.write(bytes);
  return std::string(bytes.view());
}

// The value points into the message, and is of type `none` if the header is absent.
[[nodiscard]] inline protocol::FieldValue header_of(const RawMessage& message, std::string_view name) {
  return Properties::of(message.properties).headers()[name];
}

// If it removes the last header, it removes their table too.
inline void remove_headers(std::string& encoded_properties, std::initializer_list<std::string_view> names) {
  const Properties before = Properties::of(encoded_properties);
  if (before.headers().empty()) return;
  const protocol::Buffer kept = before.with_headers(names);
  Properties after = Properties::of(kept.view());
  if (after.headers().empty()) after.erase(Property::headers);
  encoded_properties = encoded(after);
}

// Replaces any header of that name. `write_value` may read the properties as they were.
void set_header(std::string& encoded_properties, std::string_view name,
                const std::invocable<FieldWriter&> auto& write_value) {
  const auto added = protocol::Table::build([&](FieldWriter& fields) { write_value(fields.name(name)); });
  encoded_properties = Properties::of(encoded_properties).with_headers({name}, added.view()).view();
}

inline void rename_header(std::string& encoded_properties, std::string_view name, std::string_view new_name) {
  const auto value = Properties::of(encoded_properties).headers().find(name);
  if (!value) return;
  set_header(encoded_properties, new_name, [&](FieldWriter& field) { field.copy(*value); });
  remove_headers(encoded_properties, {name});
}

}  // namespace leveret::ctl
