#pragma once

#include "protocol/buffer.h"
#include "protocol/error.h"
#include "protocol/properties.h"
#include "server/broker/message.h"

namespace leveret {

// Turns a publisher's CC and BCC headers into annotations, and takes BCC out of the properties.
class ExtraKeys {
 public:
  // If either header is there, `envelope` is left with views of this object.
  [[nodiscard]] protocol::MaybeError apply(const protocol::Properties& properties, Envelope& envelope);

 private:
  protocol::Buffer annotations_;
  protocol::Buffer properties_;
};

}  // namespace leveret
