#pragma once

#include <string_view>
#include <vector>

#include "protocol/field_writer.h"
#include "server/message/message.h"

// What the broker itself records about a message, beyond the reach of publishers. Each is an array of strings in the
// message's annotation table, under a name that is part of the stored format.
namespace leveret::annotation {

// Further routing keys, from the CC and BCC headers.
inline constexpr std::string_view cc = "c";
inline constexpr std::string_view bcc = "b";
// The queues that dead-lettered the message since a consumer last rejected it. Re-entering any of them is a cycle.
inline constexpr std::string_view died_in = "d";
// The cache and key by which the message conflates, if they differ from its own exchange and routing key.
inline constexpr std::string_view cached_as = "k";
// The image of the message that conflating queues will get instead. Present only while an exchange delays the message.
inline constexpr std::string_view whole = "w";
// The exchange and routing key that a moved message had. Present only until the message is routed.
inline constexpr std::string_view original_address = "o";
// The name of the client that published the message. Present only if that client asked not to get its own messages.
inline constexpr std::string_view origin = "f";
// The annotations from here on are empty. This one means that the publisher may not have replies sent to its reply-to.
inline constexpr std::string_view unanswerable = "u";
// A copy that tracing made. It is neither traced nor dead-lettered, since either could make copies without end.
inline constexpr std::string_view trace = "t";
// These mean that an exchange made the message itself. A marker marks a point among its messages, and is never kept or
// conflated. A barrier is a marker that no later message may overtake by conflation. A notice reports a change.
inline constexpr std::string_view marker = "m";
inline constexpr std::string_view barrier = "r";
inline constexpr std::string_view notice = "n";

[[nodiscard]] inline bool has(const Message& message, std::string_view name) {
  return message.may_have_annotation(name) && message.annotations().find(name);
}

[[nodiscard]] inline bool has_extra_keys(const Message& message) { return has(message, cc) || has(message, bcc); }

[[nodiscard]] inline protocol::ArrayView list(const Message& message, std::string_view name) {
  return message.may_have_annotation(name) ? protocol::ArrayView(message.annotations()[name].payload)
                                           : protocol::ArrayView();
}

// Appends the CC and BCC keys.
inline void add_extra_keys(const Message& message, std::vector<std::string_view>& keys) {
  for (const std::string_view name : {cc, bcc}) {
    for (const protocol::FieldValue& key : list(message, name)) keys.push_back(key.payload);
  }
}

// Returns the routing key, and then the CC and BCC keys.
[[nodiscard]] inline std::vector<std::string_view> all_keys(const Message& message) {
  std::vector keys{message.routing_key()};
  add_extra_keys(message, keys);
  return keys;
}

// Returns the exchange and key by which the message conflates.
[[nodiscard]] inline std::pair<std::string_view, std::string_view> conflation_key(const Message& message) {
  if (!has(message, cached_as)) return {message.exchange(), message.routing_key()};
  auto item = list(message, cached_as).begin();
  const std::string_view cache = (*item).payload;
  return {cache, (*++item).payload};
}

// Returns a copy of the message with `items` as the annotation `name`. If `items` is empty, the annotation is removed.
[[nodiscard]] inline MessagePtr replace(const Message& message, std::string_view name,
                                        std::initializer_list<std::string_view> items) {
  const auto annotations = protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const protocol::Field& field : message.annotations()) {
      if (field.name != name) out.copy(field);
    }
    if (items.size() == 0) return;
    out.name(name).array([&] {
      for (const std::string_view item : items) out.text(item);
    });
  });
  Envelope envelope = message.envelope();
  envelope.annotations = annotations.view();
  return Message::with_body_of(message, envelope, message.traits());
}

}  // namespace leveret::annotation
