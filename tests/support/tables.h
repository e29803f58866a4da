#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "protocol/field_writer.h"

namespace leveret::test {

using Strings = std::vector<std::string>;
using Fields = std::vector<std::pair<std::string, std::variant<std::int64_t, std::string, bool, Strings>>>;

[[nodiscard]] protocol::Table table_of(const Fields& fields);

// As in `{count: 1, keys: [a, b]}`.
[[nodiscard]] std::string show(const protocol::FieldValue& value);
[[nodiscard]] std::string show(protocol::TableView table);

}  // namespace leveret::test
