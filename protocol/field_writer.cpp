#include "protocol/field_writer.h"

#include <algorithm>
#include <vector>

namespace leveret::protocol {

Table Table::sorted(TableView view) {
  std::vector<Field> fields;
  for (const Field& field : view) fields.push_back(field);
  std::ranges::stable_sort(fields, {}, &Field::name);
  return build([&](FieldWriter& writer) {
    for (const Field& field : fields) writer.copy(field);
  });
}

}  // namespace leveret::protocol
