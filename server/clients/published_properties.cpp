#include "server/clients/published_properties.h"

#include <charconv>

#include "protocol/field_writer.h"
#include "server/clients/host_access.h"
#include "server/message/annotations.h"
#include "server/queues/queue.h"
#include "server/topology/definitions.h"
#include "server/topology/reply_address.h"

namespace leveret {

namespace {

using protocol::Field;
using protocol::FieldValue;
using protocol::FieldWriter;
using protocol::max_short_string;
using protocol::MaybeError;
using protocol::Properties;
using protocol::Property;
using protocol::Reader;
using protocol::ReplyCode;
using protocol::TableView;

constexpr std::string_view original_address_header = "x-leveret-original-address";

// Returns what is wrong with an expiration, in RabbitMQ's words.
std::string expiration_fault(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc::invalid_argument) return "no_integer";
  if (end != text.end()) return fmt::format(R"({{leftover_string,"{}"}})", std::string_view(end, text.end()));
  return fmt::format("{{value_{},{}}}", text.starts_with('-') ? "negative" : "too_large", text);
}

}  // namespace

MaybeError PublishedProperties::read(std::string_view encoded, const HostAccess& access, const Queue* replies) {
  Reader reader(properties_ = encoded);
  const Properties properties = Properties::read(reader);
  if (!reader.ok()) return refuse(ReplyCode::frame_error, "content header cannot be decoded: {}", reader.failure());
  const auto traits = MessageTraits::of(properties);
  if (!traits) {
    return refuse(ReplyCode::precondition_failed, "invalid expiration '{}': {}", properties[Property::expiration],
                  expiration_fault(properties[Property::expiration]));
  }

  traits_ = *traits;
  annotations_.clear();
  return apply_rules(access, replies, properties);
}

MaybeError PublishedProperties::apply_rules(const HostAccess& access, const Queue* replies,
                                            const Properties& properties) {
  const User& user = access.user();
  if (properties.has(Property::user_id) && properties[Property::user_id] != user.name &&
      !user.has_tag("impersonator")) {
    return refuse(ReplyCode::precondition_failed, "user_id property set to '{}' but authenticated user was '{}'",
                  properties[Property::user_id], user.name);
  }
  bool must_remove = false;
  if (auto error = note_headers(properties.headers(), user, must_remove)) return error;

  const bool wants_direct_reply = properties[Property::reply_to] == reply_pseudo_queue;
  // Only a header can ask an exchange to reply.
  if (properties.has(Property::reply_to) && !wants_direct_reply && !properties.headers().empty() &&
      !access.may_have_replies_sent_to(properties[Property::reply_to])) {
    FieldWriter(annotations_).name(annotation::unanswerable).array([] {});
  }
  if (!wants_direct_reply && !must_remove) return std::nullopt;
  Properties changed = properties;
  if (wants_direct_reply) {
    if (replies == nullptr) return refuse(ReplyCode::precondition_failed, "fast reply consumer does not exist");
    changed.set(Property::reply_to, replies->name());
  }
  if (must_remove) {
    changed_properties_ = changed.with_headers({"BCC", original_address_header});
  } else {
    changed_properties_.clear();
    changed.write(changed_properties_);
  }
  properties_ = changed_properties_.view();
  return std::nullopt;
}

MaybeError PublishedProperties::note_headers(TableView headers, const User& user, bool& must_remove) {
  FieldWriter annotations(annotations_);
  for (const Field& header : headers) {
    if (header.name == original_address_header) {
      must_remove = true;
      if (auto error = note_original_address(header.value, user)) return error;
    }
    if (header.name != "CC" && header.name != "BCC") continue;
    const auto keys = header.value.as_array();
    if (!keys) {
      return refuse(ReplyCode::precondition_failed, "invalid message: {{unacceptable_type_in_header,\"{}\",{}}}",
                    header.name, type_name(header.value.type));
    }
    must_remove |= header.name == "BCC";
    annotations.name(header.name == "CC" ? annotation::cc : annotation::bcc).array([&] {
      for (const FieldValue& key : *keys) {
        if (key.as_text() && key.payload.size() <= max_short_string) annotations.copy(key);
      }
    });
  }
  return std::nullopt;
}

MaybeError PublishedProperties::note_original_address(const FieldValue& address, const User& user) {
  if (!user.has_tag("impersonator")) {
    return refuse(ReplyCode::access_refused, "header '{}' needs the impersonator tag, which user '{}' lacks",
                  original_address_header, user.name);
  }
  std::size_t parts = 0;
  bool is_valid = true;
  for (const FieldValue& part : address.as_array().value_or(protocol::ArrayView())) {
    ++parts;
    is_valid &= (part.as_text() || part.type == protocol::FieldType::bytes) && part.payload.size() <= max_short_string;
  }
  if (parts != 2 || !is_valid) {
    return refuse(ReplyCode::precondition_failed,
                  "invalid header '{}': expected an array of an exchange and a routing key", original_address_header);
  }
  FieldWriter(annotations_).name(annotation::original_address).copy(address);
  return std::nullopt;
}

}  // namespace leveret
