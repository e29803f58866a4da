#include "server/http/totals.h"

#include "server/http/json_text.h"

namespace leveret::http {

void QueueCounts::add(Queue& queue, TimePoint now) {
  QueueStatistics& statistics = queue.statistics();
  ++queues;
  consumers += queue.consumers().count();
  ready += statistics.ready_trend.read(now, queue.ready_count());
  unacknowledged += statistics.unacknowledged_trend.read(now, statistics.unacknowledged);
  held += queue.held_count() + queue.pending_count();
  awaiting_room += queue.awaiting_room_count();
  if (const WaitingRetries* retries = queue.retries()) {
    delayed += retries->count();
    delayed_bytes += retries->body_bytes();
    next_due = std::min(next_due, retries->next_due());
  }
  if (const Stream* stream = queue.stream()) stream_bytes += stream->log().stored_bytes();
  oldest_arrival = std::min(oldest_arrival, queue.backlog().oldest_arrival());
  ready_bytes += queue.ready_bytes();
  unacknowledged_bytes += statistics.unacknowledged_bytes;
}

Reading QueueCounts::messages() const {
  Reading all{held + delayed + awaiting_room};
  return (all += ready) += unacknowledged;
}

void QueueCounts::add_to(json::object& object) const {
  add_reading(object, "messages", messages());
  add_reading(object, "messages_ready", ready);
  add_reading(object, "messages_unacknowledged", unacknowledged);
  object["messages_dlx"] = held;
  object["messages_delayed"] = delayed;
  object["messages_awaiting_room"] = awaiting_room;
  object["next_due_at"] = to_json(next_due);
}

json::object message_stats(const Traffic::Readings& readings, bool of_queue) {
  json::object stats;
  for (std::size_t event = 0; event < readings.size(); ++event) {
    const bool is_publishers =
        event == Traffic::confirm || event == Traffic::return_unroutable || event == Traffic::drop_unroutable;
    if (!of_queue || !is_publishers) add_reading(stats, Traffic::names.at(event), readings.at(event));
  }
  add_reading(stats, "deliver_get", all_deliveries(readings));
  return stats;
}

Reading all_deliveries(const Traffic::Readings& readings) {
  Reading sum;
  for (const auto event : Traffic::deliveries) sum += readings.at(event);
  return sum;
}

}  // namespace leveret::http
