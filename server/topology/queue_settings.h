#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "protocol/error.h"
#include "protocol/field_table.h"
#include "server/base/clock.h"
#include "server/message/dead_letter.h"
#include "server/topology/backoff.h"
#include "server/topology/definitions.h"
#include "server/topology/stream_settings.h"
#include "storage/page_format.h"

namespace leveret {

enum class Overflow : std::uint8_t { drop_head, reject_publish, reject_publish_dlx };

// The settings from a queue's type, arguments and policy. Where the arguments and the policy both give a limit, the
// lower counts. Otherwise the arguments win, except that the policy's overflow wins on a quorum queue, and
// its retention on a stream.
struct QueueSettings {
  static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

  Milliseconds message_ttl = Milliseconds::max();
  Milliseconds expires = Milliseconds::max();
  Milliseconds consumer_timeout = Milliseconds::max();
  std::uint64_t max_length = unlimited;
  std::uint64_t max_length_bytes = unlimited;
  std::uint64_t delivery_limit = unlimited;
  Overflow overflow = Overflow::drop_head;
  std::optional<DeadLetterTarget> dead_letter;
  bool holds_dead_letters = false;  // If set, a dead letter waits in this queue until some queue takes it.
  Backoff backoff;
  Retention retention;          // A stream has only this and `consumer_timeout`.
  std::size_t policy_hash = 0;  // Changes with the policies that apply, and is zero if none does.

  // No policy changes these.
  bool is_quorum = false;
  bool is_stream = false;
  bool single_active_consumer = false;
  bool conflates = false;
  bool takes_whole_values = false;  // If set, the queue gets a value in place of a patch to it.
  bool deduplicates = false;
  bool newest_first = false;
  std::uint8_t max_priority = 0;

  [[nodiscard]] bool counts_deliveries() const {
    return is_quorum || delivery_limit != unlimited || backoff.is_enabled();
  }
  // A quorum queue knows two priorities: normal, and above 4.
  [[nodiscard]] storage::Lane lane_for(std::uint8_t priority) const {
    return is_quorum && !newest_first ? static_cast<storage::Lane>(priority > 4) : std::min(priority, max_priority);
  }

  // Ignores invalid arguments, so that a stored queue still opens when a later release checks more of them.
  [[nodiscard]] static QueueSettings of(const QueueDefinition& definition, protocol::TableView policy);
  // check() and check_policy() return the first error. `subject` is how errors name the queue or policy.
  [[nodiscard]] static protocol::MaybeError check(const QueueDefinition& definition, std::string_view subject);
  [[nodiscard]] static protocol::MaybeError check_policy(protocol::TableView policy, std::string_view subject);
  [[nodiscard]] static bool is_policy_key(std::string_view key);
};

}  // namespace leveret
