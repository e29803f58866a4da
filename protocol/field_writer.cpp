#include "protocol/field_writer.h"

#include <algorithm>
#include <vector>

namespace leveret::protocol {

Table Table::sorted(TableView view) {
  std::vector<Field> fields;
  for (const Field& field : view) fields.push_back(field);
  // Fields of one name keep their order.
  std::ranges::sort(fields, {}, [](const Field& field) { return std::pair(field.name, field.name.data()); });
  return build([&](FieldWriter& writer) {
    for (const Field& field : fields) writer.copy(field);
  });
}

}  // namespace leveret::protocol
