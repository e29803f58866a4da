#pragma once

#include <optional>

#include "server/cluster/messages.h"
#include "server/cluster/settings.h"

namespace leveret::cluster {

// One commit, or one empty check, on its way to the followers. A leader has at most one round open.
struct Round {
  std::uint64_t number = 0;  // From 1 in each term.
  bool is_open = false;
  Frame frame;
  CommitHeader last_commit;  // Where the round leaves a follower.
  Milliseconds opened_at{};
  std::optional<Milliseconds> written_at;  // When the leader's own disk had it.

  // Returns `time`, and more for a round so large that even a healthy follower would need longer.
  [[nodiscard]] Milliseconds extend(Milliseconds time) const {
    constexpr std::size_t slowest_bytes_per_millisecond = 16U << 10U;
    return time + Milliseconds(frame.size / slowest_bytes_per_millisecond);
  }
};

}  // namespace leveret::cluster
