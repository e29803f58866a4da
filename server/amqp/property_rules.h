#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"
#include "protocol/properties.h"
#include "server/access/users.h"
#include "server/broker/message.h"
#include "server/queues/queue.h"

namespace leveret {

// What the broker does about a publisher's properties: it checks `user-id`, fills in a direct `reply-to`, turns the CC
// and BCC headers into annotations, and takes BCC out.
class PropertyRules {
 public:
  [[nodiscard]] static bool concern(const protocol::Properties& properties) {
    using protocol::Property;
    return properties.has(Property::headers) || properties.has(Property::reply_to) || properties.has(Property::user_id);
  }

  // `replies` is the publisher's queue for direct replies, or null. `envelope` may be left with views of this object.
  [[nodiscard]] protocol::MaybeError apply(const User& user, const Queue* replies,
                                           const protocol::Properties& properties, Envelope& envelope);

 private:
  [[nodiscard]] protocol::MaybeError note_extra_keys(protocol::TableView headers);

  protocol::Buffer annotations_;
  protocol::Buffer properties_;
  bool has_bcc_ = false;
};

}  // namespace leveret
