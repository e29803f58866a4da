#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "server/queues/queue.h"

namespace leveret::http {

// Returns the x-death entry of the latest death that a consumer caused in another queue than `holder`, which names the
// queue where the message was being worked on. Any later deaths were in queues where it only waited. Without such a
// death, it returns the latest of all, or an empty table.
[[nodiscard]] protocol::TableView death_at_origin(const Message& message, std::string_view holder);

// Why a job failed, as far as its message shows. The views last as long as the message and its queue.
struct JobFailure {
  std::string_view origin;  // The queue where it was being worked on. Empty if that is not known.
  std::string_view reason;
  std::uint64_t attempts = 0;
  bool has_only_expired = false;

  // Returns nullopt if the message shows no failure. `holder` has it now, and must not be deleted.
  [[nodiscard]] static std::optional<JobFailure> of(const PeekedMessage& peeked, const Queue& holder);
};

}  // namespace leveret::http
