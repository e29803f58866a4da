#pragma once

#include "protocol/field_writer.h"
#include "protocol/properties.h"
#include "server/queues/queue.h"

namespace leveret {

// Returns the message as its consumer gets it. If the queue counts deliveries, a redelivery has x-delivery-count.
[[nodiscard]] inline MessagePtr with_delivery_count(const Queue& queue, const MessagePtr& message,
                                                    const DeliveryHandle& handle) {
  if (!queue.settings().counts_deliveries() || handle.attempts() == 0) return message;
  constexpr std::string_view header = "x-delivery-count";
  const auto count =
      protocol::Table::build([&](protocol::FieldWriter& out) { out.name(header).integer(handle.attempts()); });
  const auto properties = protocol::Properties::of(message->properties()).with_headers({header}, count.view());
  return message->with_properties(properties.view());
}

}  // namespace leveret
