#pragma once

#include <cstdint>
#include <string>

#include "server/base/table_json.h"
#include "server/message/message.h"

namespace leveret::http {

// How a stream's reader wants the data of its events.
struct EventForm {
  std::uint64_t most_payload_bytes = UINT64_MAX;
  InvalidBytes invalid_bytes = InvalidBytes::replaced;

  bool operator==(const EventForm&) const = default;
};

// The data of a large value's event, which is encoded once for all the streams that are sent it together.
struct SharedEvent {
  MessagePtr message;
  EventForm form;
  std::string text;
};

}  // namespace leveret::http
