#include "server/amqp/extra_keys.h"

#include "server/broker/annotations.h"
#include "server/broker/definitions.h"

namespace leveret {

using namespace protocol;

MaybeError ExtraKeys::apply(const Properties& properties, Envelope& envelope) {
  FieldWriter annotations(annotations_);
  bool has_bcc = false;
  for (const Field& header : properties.headers()) {
    if (header.name != "CC" && header.name != "BCC") continue;
    const auto keys = header.value.as_array();
    if (!keys) {
      return refuse(ReplyCode::precondition_failed, "invalid message: {{unacceptable_type_in_header,\"{}\",{}}}",
                    header.name, type_name(header.value.type));
    }
    has_bcc |= header.name == "BCC";
    annotations.name(header.name == "CC" ? annotation::cc : annotation::bcc).array([&] {
      for (const FieldValue& key : *keys) {
        if (key.as_text() && key.payload.size() <= max_short_string) annotations.copy(key);
      }
    });
  }
  envelope.annotations = TableView(annotations_.view());
  if (!has_bcc) return std::nullopt;

  const Table visible = Table::build([&](FieldWriter& out) {
    for (const Field& header : properties.headers()) {
      if (header.name != "BCC") out.copy(header);
    }
  });
  Properties changed = properties;
  changed.set(Property::headers, visible.view().bytes());
  changed.write(properties_);
  envelope.properties = properties_.view();
  return std::nullopt;
}

}  // namespace leveret
