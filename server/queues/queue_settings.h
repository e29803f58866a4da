#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "protocol/error.h"
#include "protocol/field_table.h"
#include "server/broker/clock.h"
#include "server/broker/dead_letter.h"

namespace leveret {

enum class Overflow : std::uint8_t { drop_head, reject_publish, reject_publish_dlx };

// What a queue's arguments ask for. The largest value stands for no limit.
struct QueueSettings {
  Milliseconds message_ttl = Milliseconds::max();
  Milliseconds expires = Milliseconds::max();
  std::uint64_t max_length = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_length_bytes = std::numeric_limits<std::uint64_t>::max();
  Overflow overflow = Overflow::drop_head;
  std::optional<DeadLetterTarget> dead_letter;

  // Passes over invalid arguments, so that a stored queue still opens when a later release checks more of them.
  [[nodiscard]] static QueueSettings of(protocol::TableView arguments);
  // Names the first invalid argument. `subject` is how errors name the queue.
  [[nodiscard]] static protocol::MaybeError check(protocol::TableView arguments, std::string_view subject);
};

}  // namespace leveret
