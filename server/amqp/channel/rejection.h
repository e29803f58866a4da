#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/error.h"
#include "protocol/field_writer.h"

namespace leveret {

// basic.reject has no room for a cause, so a consumer may send an empty message to this name instead, which any client
// library can do. It is no exchange, and the message goes nowhere; see docs/retries.md.
inline constexpr std::string_view rejection_exchange = "amq.leveret.reject";

struct Rejection {
  std::uint64_t delivery_tag = 0;
  bool requeue = false;
  protocol::Table cause;  // The headers that the message's dead letter is to have.

  [[nodiscard]] protocol::MaybeError read(std::string_view routing_key, std::string_view content_header);
};

}  // namespace leveret
