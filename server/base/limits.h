#pragma once

#include <cstddef>

#include "server/base/clock.h"
#include "storage/journal_format.h"
#include "storage/slot_set.h"

namespace leveret {

// The broker's thresholds. Tests shrink them, so that a few messages cross each one.
struct Limits {
  std::size_t max_message_bytes = 128U << 20U;
  // The limit on one connection's partly received bodies, in addition to one message of the maximum size.
  std::size_t unfinished_body_bytes = 512U << 20U;
  // A connection that has more than this in such bodies and in transactions is closed if a memory alarm lasts.
  std::size_t unfinished_bytes_in_alarm = 128U << 20U;

  // A page is full when it reaches either limit.
  storage::Slot page_slots = storage::slots_per_page;
  std::size_t page_bytes = 64U << 10U;
  // The most pages that are packed behind one, and so unpacked in one step.
  std::size_t packed_pages = 128;
  // From this size a message is stored once, as a blob.
  std::size_t large_message_bytes = 64U << 10U;

  storage::JournalLimits journal;
  std::size_t log_block_bytes = 64U << 10U;

  // Above these budgets, the messages that have been in memory longest are kept only on disk.
  std::size_t resident_queue_bytes = 24U << 20U;
  std::size_t resident_value_bytes = 24U << 20U;
  // The memory for the blocks of streams and histories that were last read.
  std::size_t log_cache_bytes = 16U << 20U;
  // The memory for caching which queues a routing key leads to.
  std::size_t route_cache_bytes = 2U << 20U;

  // Publishers wait while the open commit is this large, so a flood adds little to another client's wait for a sync.
  std::size_t full_commit_bytes = 512U << 10U;
  // The total that may be read ahead from the sockets of waiting publishers.
  std::size_t read_ahead_bytes = 48U << 20U;
  Milliseconds write_retry_interval{1000};
  // If set, no timer expires or trims a message, so nothing is read from a queue unless a client asks for it.
  bool expiry_suspended = false;

  // About how many messages one connection, or the timers, may handle before the others have a turn.
  std::size_t work_per_slice = 4096;
  // The work in one slice of an exchange's snapshots, expiry or eviction, which must keep up with many publishers.
  std::size_t work_per_exchange_slice = 32768;
  // A read from the disk counts as this much work.
  std::size_t work_per_read = 128;
};

}  // namespace leveret
