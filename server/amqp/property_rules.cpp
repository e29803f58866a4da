#include "server/amqp/property_rules.h"

#include "protocol/field_writer.h"
#include "server/broker/annotations.h"
#include "server/broker/definitions.h"
#include "server/broker/reply_address.h"

namespace leveret {

using namespace protocol;

MaybeError PropertyRules::apply(const User& user, const Queue* replies, const Properties& properties,
                                Envelope& envelope) {
  if (properties.has(Property::user_id) && properties[Property::user_id] != user.name &&
      !user.has_tag("impersonator")) {
    return refuse(ReplyCode::precondition_failed, "user_id property set to '{}' but authenticated user was '{}'",
                  properties[Property::user_id], user.name);
  }
  if (auto error = note_extra_keys(properties.headers())) return error;
  envelope.annotations = TableView(annotations_.view());

  const bool wants_direct_reply = properties[Property::reply_to] == reply_pseudo_queue;
  if (!wants_direct_reply && !has_bcc_) return std::nullopt;
  Properties changed = properties;
  if (wants_direct_reply) {
    if (replies == nullptr) return refuse(ReplyCode::precondition_failed, "fast reply consumer does not exist");
    changed.set(Property::reply_to, replies->name());
  }
  if (has_bcc_) {
    properties_ = changed.with_headers({"BCC"});
  } else {
    changed.write(properties_);
  }
  envelope.properties = properties_.view();
  return std::nullopt;
}

MaybeError PropertyRules::note_extra_keys(TableView headers) {
  FieldWriter annotations(annotations_);
  for (const Field& header : headers) {
    if (header.name != "CC" && header.name != "BCC") continue;
    const auto keys = header.value.as_array();
    if (!keys) {
      return refuse(ReplyCode::precondition_failed, "invalid message: {{unacceptable_type_in_header,\"{}\",{}}}",
                    header.name, type_name(header.value.type));
    }
    has_bcc_ |= header.name == "BCC";
    annotations.name(header.name == "CC" ? annotation::cc : annotation::bcc).array([&] {
      for (const FieldValue& key : *keys) {
        if (key.as_text() && key.payload.size() <= max_short_string) annotations.copy(key);
      }
    });
  }
  return std::nullopt;
}

}  // namespace leveret
