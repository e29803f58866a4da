#pragma once

#include <string_view>

#include "protocol/field_table.h"
#include "server/broker/message.h"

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

}  // namespace leveret::annotation
