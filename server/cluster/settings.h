#pragma once

#include <cstddef>
#include <string>

#include "server/base/clock.h"

namespace leveret::cluster {

// The cluster's logic reads no clock, and counts ticks instead. A node that was paused or busy therefore does not blame
// the others for the time that it missed.
inline constexpr Milliseconds tick_interval{50};

struct Settings {
  std::string cluster;
  std::string node;
  std::string address;  // Where other nodes reach this one.
  std::size_t min_copies = 2;
  Milliseconds lease{2000};

  // Tests shrink these two.
  std::size_t piece_bytes = 2U << 20U;
  std::size_t key_log_bytes = 32U << 20U;

  // How long the leader waits for a follower before it goes on without it.
  [[nodiscard]] Milliseconds follower_timeout() const { return lease / 2; }
  [[nodiscard]] Milliseconds heartbeat_interval() const { return lease / 8; }
  // How long a disk may take over one step before it counts as stuck.
  [[nodiscard]] Milliseconds disk_timeout() const { return lease * 10; }
};

}  // namespace leveret::cluster
