#pragma once

#include "server/http/walks.h"

namespace leveret::http {

// The counts of one queue, or the sums for several.
struct QueueCounts {
  std::uint64_t queues = 0;
  std::uint64_t consumers = 0;
  Reading ready;
  Reading unacknowledged;
  std::uint64_t held = 0;     // Dead letters that no queue has taken yet.
  std::uint64_t delayed = 0;  // Waiting to be retried.
  std::uint64_t awaiting_room = 0;
  TimePoint next_due = never;
  TimePoint oldest_arrival = never;  // Streams are left out, since they keep what has been read.
  std::uint64_t ready_bytes = 0;
  std::uint64_t unacknowledged_bytes = 0;
  std::uint64_t delayed_bytes = 0;
  std::uint64_t stream_bytes = 0;

  void add(Queue& queue, TimePoint now);
  [[nodiscard]] Reading messages() const;
  [[nodiscard]] std::uint64_t bytes() const { return ready_bytes + unacknowledged_bytes + delayed_bytes; }
  void add_to(json::object& object) const;
};

// What RabbitMQ calls message_stats. A queue has no counts of confirms or returns.
[[nodiscard]] json::object message_stats(const Traffic::Readings& readings, bool of_queue = false);
[[nodiscard]] Reading all_deliveries(const Traffic::Readings& readings);

}  // namespace leveret::http
