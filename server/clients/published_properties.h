#pragma once

#include <string_view>

#include "protocol/buffer.h"
#include "protocol/error.h"
#include "protocol/properties.h"
#include "server/message/message.h"

namespace leveret {

class HostAccess;
class Queue;
struct User;

// What the broker makes of a publisher's properties. It validates them, checks `user-id`, fills in a direct `reply-to`,
// notes one that the user may not use, turns the CC and BCC headers and an original address into annotations, and takes
// out the headers that consumers must not see.
class PublishedProperties {
 public:
  // `replies` is the publisher's queue for direct replies, or null.
  [[nodiscard]] protocol::MaybeError read(std::string_view encoded, const HostAccess& access, const Queue* replies);

  // Requires that the last read() succeeded. The envelope has views into that call's `encoded` and into this object.
  [[nodiscard]] Envelope envelope(std::string_view exchange, std::string_view routing_key) const {
    return {exchange, routing_key, properties_, protocol::TableView(annotations_.view())};
  }
  [[nodiscard]] const MessageTraits& traits() const { return traits_; }

 private:
  [[nodiscard]] protocol::MaybeError apply_rules(const HostAccess& access, const Queue* replies,
                                                 const protocol::Properties& properties);
  [[nodiscard]] protocol::MaybeError note_headers(protocol::TableView headers, const User& user, bool& must_remove);
  [[nodiscard]] protocol::MaybeError note_original_address(const protocol::FieldValue& address, const User& user);

  std::string_view properties_;
  MessageTraits traits_;
  protocol::Buffer annotations_;
  protocol::Buffer changed_properties_;
};

}  // namespace leveret
