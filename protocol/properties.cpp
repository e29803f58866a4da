#include "protocol/properties.h"

#include <algorithm>
#include <bit>

#include "protocol/field_writer.h"

namespace leveret::protocol {
namespace {

// Returns zero for a property that has a length prefix.
constexpr std::size_t fixed_size(Property property) {
  if (property == Property::delivery_mode || property == Property::priority) return 1;
  return property == Property::timestamp ? 8 : 0;
}

Property first_of(std::uint16_t flags) { return static_cast<Property>(std::countl_zero(flags)); }

}  // namespace

Properties Properties::read(Reader& reader) { return read(reader, true); }

Properties Properties::of(std::string_view validated) {
  Reader reader(validated);
  return read(reader, false);
}

Properties Properties::read(Reader& reader, bool validate_headers) {
  constexpr std::uint16_t undefined_flags = flag(Property::cluster_id) - 1;
  Properties properties;
  auto flags = reader.integer<std::uint16_t>();
  if ((flags & undefined_flags) != 0) {
    reader.fail("it sets an unknown property flag");
    return properties;
  }
  while (flags != 0) {
    const Property property = first_of(flags);
    flags ^= flag(property);
    if (property == Property::headers) {
      properties.set(property, validate_headers ? read_table(reader).bytes() : reader.long_string());
    } else {
      const std::size_t size = fixed_size(property);
      properties.set(property, size != 0 ? reader.bytes(size) : reader.short_string());
    }
  }
  if (!reader.rest().empty()) reader.fail("bytes follow its last property");
  return properties;
}

void Properties::write(Buffer& out) const {
  out.extend(sizeof flags_).integer(flags_);
  for (std::uint16_t flags = flags_; flags != 0; flags ^= flag(first_of(flags))) {
    const Property property = first_of(flags);
    const std::string_view value = (*this)[property];
    if (property == Property::headers) {
      out.extend(4 + value.size()).long_string(value);
    } else if (fixed_size(property) != 0) {
      out.append(value);
    } else {
      out.extend(1 + value.size()).short_string(value);
    }
  }
}

Buffer Properties::with_headers(std::initializer_list<std::string_view> removed, TableView added) const {
  Buffer fields;
  for (const Field& header : headers()) {
    if (std::ranges::find(removed, header.name) == removed.end()) FieldWriter(fields).copy(header);
  }
  fields.append(added.bytes());
  Properties changed = *this;
  changed.set(Property::headers, fields.view());
  Buffer encoded;
  changed.write(encoded);
  return encoded;
}

}  // namespace leveret::protocol
