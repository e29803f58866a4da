#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "protocol/field_writer.h"
#include "protocol/methods.h"
#include "protocol/properties.h"

// AMQP 0-8, as Python's amqplib.client_0_8 speaks it: everything in which it differs from 0-9-1.
namespace leveret::old_dialect {

// The first header is the specification's, and the second is what amqplib sends.
constexpr bool is_protocol_header(std::string_view header) {
  using namespace std::string_view_literals;
  return header == "AMQP\x01\x01\x08\x00"sv || header == "AMQP\x01\x01\x09\x01"sv;
}

// Asks for a ticket that nothing checks. Some 0-9-1 clients still send it too.
struct AccessRequest {
  static constexpr protocol::MethodId id = protocol::method_id(30, 10);
  std::string_view realm;
};
struct AccessRequestOk {
  static constexpr protocol::MethodId id = protocol::method_id(30, 11);
  std::uint16_t ticket = 1;
};

inline constexpr protocol::MethodId close = protocol::method_id(10, 60);
inline constexpr protocol::MethodId close_ok = protocol::method_id(10, 61);

constexpr protocol::MethodId from_modern(protocol::MethodId id) {
  if (id == protocol::ConnectionClose::id) return close;
  return id == protocol::ConnectionCloseOk::id ? close_ok : id;
}

// Returns a method frame's payload in its 0-9-1 form, which is built in `scratch` if it differs.
inline std::string_view modernise(std::string_view payload, protocol::Buffer& scratch) {
  protocol::Reader reader(payload);
  const auto id = reader.integer<protocol::MethodId>();
  if (id == close || id == close_ok) {
    scratch.extend(sizeof id).integer(id == close ? protocol::ConnectionClose::id : protocol::ConnectionCloseOk::id);
    scratch.append(reader.rest());
  } else if (id == protocol::BasicConsume::id) {
    scratch.extend(payload.size() + 4).bytes(payload).long_string({});  // An empty table of arguments.
  }
  return scratch.empty() ? payload : scratch.view();
}

// The client reads only the types S, I, D, T and F. An array becomes a table keyed by position.
inline void write_readable(protocol::FieldWriter& out, const protocol::FieldValue& value) {
  if (const auto boolean = value.as_boolean()) {
    out.text(*boolean ? "true" : "false");
  } else if (const auto integer = value.as_integer(); integer && std::in_range<std::int32_t>(*integer)) {
    out.int32(static_cast<std::int32_t>(*integer));
  } else if (integer) {
    out.text(std::to_string(*integer));
  } else if (const auto real = value.as_real()) {
    out.text(std::to_string(*real));
  } else if (const auto table = value.as_table()) {
    out.table([&] {
      for (const protocol::Field& field : *table) write_readable(out.name(field.name), field.value);
    });
  } else if (const auto array = value.as_array()) {
    out.table([&] {
      int position = 0;
      for (const protocol::FieldValue& item : *array) write_readable(out.name(std::to_string(position++)), item);
    });
  } else if (value.type == protocol::FieldType::decimal || value.type == protocol::FieldType::timestamp) {
    out.copy(value);
  } else {
    out.text(value.payload);
  }
}

// Converts the "x-" headers, which a broker adds, to types that the client can read. Other headers pass unchanged.
inline protocol::Buffer readable_properties(std::string_view encoded) {
  auto properties = protocol::Properties::of(encoded);
  protocol::Buffer headers;
  protocol::FieldWriter out(headers);
  for (const protocol::Field& field : properties.headers()) {
    if (field.name.starts_with("x-")) {
      write_readable(out.name(field.name), field.value);
    } else {
      out.copy(field);
    }
  }
  if (!headers.empty()) properties.set(protocol::Property::headers, headers.view());
  protocol::Buffer result;
  properties.write(result);
  return result;
}

}  // namespace leveret::old_dialect
