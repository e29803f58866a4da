#include "tests/support/tables.h"

#include <fmt/format.h>

namespace leveret::test {

protocol::Table table_of(const Fields& fields) {
  return protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const auto& [name, value] : fields) {
      out.name(name);
      if (const auto* number = std::get_if<std::int64_t>(&value)) out.integer(*number);
      if (const auto* text = std::get_if<std::string>(&value)) out.text(*text);
      if (const auto* flag = std::get_if<bool>(&value)) out.boolean(*flag);
      if (const auto* items = std::get_if<Strings>(&value)) {
        out.array([&] {
          for (const std::string& item : *items) out.text(item);
        });
      }
    }
  });
}

std::string show(const protocol::FieldValue& value) {
  if (const auto number = value.as_integer()) return std::to_string(*number);
  if (const auto flag = value.as_boolean()) return *flag ? "true" : "false";
  if (const auto table = value.as_table()) return show(*table);
  if (const auto array = value.as_array()) {
    Strings items;
    for (const protocol::FieldValue& item : *array) items.push_back(show(item));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  if (value.type == protocol::FieldType::timestamp) {
    return fmt::format("@{}", protocol::load_integer<std::uint64_t>(value.payload.data()));
  }
  return std::string(value.payload);
}

std::string show(protocol::TableView table) {
  Strings items;
  for (const protocol::Field& field : table) items.push_back(fmt::format("{}: {}", field.name, show(field.value)));
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

}  // namespace leveret::test
