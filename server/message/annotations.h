#pragma once

#include <string_view>

#include "protocol/field_writer.h"
#include "server/message/message.h"

// What the broker itself records about a message, beyond the reach of publishers. Each is an array of strings in the
// message's annotation table, under a name that is part of the stored format.
namespace leveret::annotation {

// Further routing keys, from the CC and BCC headers.
inline constexpr std::string_view cc = "c";
inline constexpr std::string_view bcc = "b";
// The queues it has been dead-lettered from since a consumer last rejected it. Entering one again would be a cycle.
inline constexpr std::string_view died_in = "d";
// The cache and key that it is a value of, if they are not its own exchange and routing key. It conflates by these.
inline constexpr std::string_view cached_as = "k";
// Only while an exchange holds it back: the image of the message that conflating queues are to get instead.
inline constexpr std::string_view whole = "w";
// These two are empty. An exchange made the message itself: to mark a point in a stream, so that it is never kept or
// conflated; or to tell of a change.
inline constexpr std::string_view marker = "m";
inline constexpr std::string_view notice = "n";

[[nodiscard]] inline bool has(const Message& message, std::string_view name) {
  return message.may_have_annotation(name) && message.annotations().find(name);
}

[[nodiscard]] inline protocol::ArrayView list(const Message& message, std::string_view name) {
  return message.may_have_annotation(name) ? protocol::ArrayView(message.annotations()[name].payload)
                                           : protocol::ArrayView();
}

// The exchange and key by which it conflates.
[[nodiscard]] inline std::pair<std::string_view, std::string_view> conflation_key(const Message& message) {
  if (!has(message, cached_as)) return {message.exchange(), message.routing_key()};
  auto item = list(message, cached_as).begin();
  const std::string_view cache = (*item).payload;
  return {cache, (*++item).payload};
}

// The same message with these items under `name`; or, if there are none, without that annotation.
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
