#pragma once

#include <cstddef>

#include "server/base/clock.h"
#include "storage/journal.h"
#include "storage/slot_set.h"

namespace leveret {

// The broker's thresholds. Tests shrink them, so that a few messages cross each one.
struct Limits {
  std::size_t max_message_bytes = 128U << 20U;
  // What one connection's channels may hold of bodies that they have not finished, beyond one of the largest.
  std::size_t unfinished_body_bytes = 512U << 20U;

  // A page is full at whichever it reaches first.
  storage::Slot page_slots = storage::slots_per_page;
  std::size_t page_bytes = 64U << 10U;
  // From this size a message is stored once, as a blob.
  std::size_t large_message_bytes = 64U << 10U;

  storage::Journal::Limits journal;

  // Beyond these, the messages least recently used are kept only on disk.
  std::size_t resident_queue_bytes = 24U << 20U;
  std::size_t resident_value_bytes = 24U << 20U;
  // For remembering which queues a routing key leads to.
  std::size_t route_cache_bytes = 2U << 20U;

  // Publishers wait while the next commit holds this much, so a flood adds little to another client's wait for a sync.
  std::size_t write_backlog_bytes = 512U << 10U;
  // What waiting publishers' sockets may be read ahead by, all together.
  std::size_t read_ahead_bytes = 32U << 20U;
  Milliseconds write_retry_interval{1000};
  // No message expires or is trimmed by a timer, so nothing is read from a queue unless a client asks for it.
  bool expiry_suspended = false;

  // About how many messages one connection, or the timers, may handle before the others have a turn.
  std::size_t work_per_slice = 4096;
  // The same for one exchange's snapshots, expiry and eviction, which must keep up with many publishers.
  std::size_t work_per_exchange_slice = 8192;
  // What a read from the disk counts as.
  std::size_t work_per_read = 128;
};

}  // namespace leveret
