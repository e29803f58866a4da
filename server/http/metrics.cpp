#include <fmt/format.h>

#include "server/http/api/handlers.h"
#include "server/http/exposition.h"
#include "server/http/node_metrics.h"
#include "server/http/totals.h"
#include "server/paging/paged_backlog.h"

namespace leveret::http {
namespace {

struct QueueGauge {
  const char* name;
  const char* help;
  std::uint64_t (*value)(const QueueCounts&);
};

constexpr std::array queue_gauges{
    QueueGauge{"rabbitmq_queue_messages", "Messages in queues",
               [](const QueueCounts& counts) { return counts.messages().total; }},
    QueueGauge{"rabbitmq_queue_messages_ready", "Messages ready for delivery",
               [](const QueueCounts& counts) { return counts.ready.total; }},
    QueueGauge{"rabbitmq_queue_messages_unacked", "Deliveries not yet acknowledged",
               [](const QueueCounts& counts) { return counts.unacknowledged.total; }},
    QueueGauge{"rabbitmq_queue_messages_bytes", "Body bytes, ready, unacknowledged or waiting to be retried",
               [](const QueueCounts& counts) { return counts.bytes(); }},
    QueueGauge{"rabbitmq_queue_messages_ready_bytes", "Body bytes of ready messages",
               [](const QueueCounts& counts) { return counts.ready_bytes; }},
    QueueGauge{"rabbitmq_queue_messages_unacked_bytes", "Body bytes of unacknowledged deliveries",
               [](const QueueCounts& counts) { return counts.unacknowledged_bytes; }},
    QueueGauge{"rabbitmq_queue_consumers", "Consumers of queues",
               [](const QueueCounts& counts) { return counts.consumers; }},
    QueueGauge{"leveret_queue_dead_letters_held", "Dead letters that no queue has taken yet",
               [](const QueueCounts& counts) { return counts.held; }},
    QueueGauge{"leveret_queue_retries_waiting", "Requeued messages that are not yet due",
               [](const QueueCounts& counts) { return counts.delayed; }},
    QueueGauge{"leveret_queue_messages_awaiting_room",
               "Delayed messages that are due, and for which the queue has no room",
               [](const QueueCounts& counts) { return counts.awaiting_room; }},
    QueueGauge{"leveret_stream_stored_bytes", "Bytes that streams take on disk",
               [](const QueueCounts& counts) { return counts.stream_bytes; }},
};

struct ExchangeGauge {
  const char* name;
  const char* help;
  bool (*applies)(const Exchange&);
  std::uint64_t (*value)(Exchange&);
};

constexpr std::array exchange_gauges{
    ExchangeGauge{"leveret_cached_keys", "Keys that have a last value", is_cache,
                  [](Exchange& cache) -> std::uint64_t { return cache.kept_messages().size(); }},
    ExchangeGauge{"leveret_cached_bytes", "Body bytes of last values", is_cache,
                  [](Exchange& cache) { return cache.kept_messages().body_bytes(); }},
    ExchangeGauge{"leveret_remembered_deletes", "Deleted keys that a resuming subscriber can be told of", is_cache,
                  [](Exchange& cache) -> std::uint64_t { return cache.kept_deletions().size(); }},
    ExchangeGauge{"leveret_history_stored_bytes", "Bytes that the histories of keys take on disk", is_cache,
                  [](Exchange& cache) { return cache.kept_log().stored_bytes(); }},
    ExchangeGauge{"leveret_exchange_messages_delayed", "Messages that wait for their delay to end", is_delaying,
                  [](Exchange& exchange) { return exchange.delayed_messages().count(); }},
};

void write_objects(const Call& call, Exposition& out, const QueueCounts& counts) {
  const Statistics& totals = call.broker().statistics();
  const auto total = [&](const Meter& meter) { return meter.read(call.now()).total; };
  out.single("rabbitmq_connections", "Open connections", call.node.connections.all().size());
  out.single("rabbitmq_channels", "Open channels", total(totals.channels_opened) - total(totals.channels_closed));
  out.single("rabbitmq_queues", "Queues", counts.queues);
  out.single("rabbitmq_consumers", "Consumers", counts.consumers);
  out.single("rabbitmq_connections_opened_total", "Connections opened", total(totals.connections_opened));
  out.single("rabbitmq_connections_closed_total", "Connections closed", total(totals.connections_closed));
  out.single("rabbitmq_channels_opened_total", "Channels opened", total(totals.channels_opened));
  out.single("rabbitmq_channels_closed_total", "Channels closed", total(totals.channels_closed));
  out.single("rabbitmq_queues_created_total", "Queues created", total(totals.queues_created));
  out.single("rabbitmq_queues_deleted_total", "Queues deleted", total(totals.queues_deleted));
  out.single("rabbitmq_connection_incoming_bytes_total", "Bytes received over AMQP", totals.bytes_received);
  out.single("rabbitmq_connection_outgoing_bytes_total", "Bytes sent over AMQP", totals.bytes_sent);
}

void write_traffic(const Call& call, Exposition& out) {
  const Statistics& totals = call.broker().statistics();
  Traffic::Readings traffic = totals.deleted_hosts;
  for (const auto& [name, host] : call.broker().hosts()) host->traffic().add_to(traffic, call.now());
  const auto global = [&](std::string_view name, std::string_view help, std::uint64_t count) {
    out.single(fmt::format("rabbitmq_global_messages_{}_total", name), help, count, R"(protocol="amqp091")");
  };
  global("received", "Messages published", traffic[Traffic::publish].total);
  global("confirmed", "Publishes confirmed", traffic[Traffic::confirm].total);
  global("unroutable_dropped", "Unroutable messages dropped", traffic[Traffic::drop_unroutable].total);
  global("unroutable_returned", "Unroutable messages returned", traffic[Traffic::return_unroutable].total);
  global("delivered", "Deliveries of every kind", all_deliveries(traffic).total);
  global("delivered_consume_manual_ack", "Deliveries to consumers that acknowledge", traffic[Traffic::deliver].total);
  global("delivered_consume_auto_ack", "Deliveries to consumers that do not", traffic[Traffic::deliver_no_ack].total);
  global("delivered_get_manual_ack", "Gets to be acknowledged", traffic[Traffic::get].total);
  global("delivered_get_auto_ack", "Gets not to be acknowledged", traffic[Traffic::get_no_ack].total);
  global("get_empty", "Gets that found nothing", traffic[Traffic::get_empty].total);
  global("redelivered", "Deliveries marked redelivered", traffic[Traffic::redeliver].total);
  global("acknowledged", "Deliveries acknowledged", traffic[Traffic::ack].total);

  for (std::size_t reason = 0; reason < death_reasons.size(); ++reason) {
    out.single(fmt::format("rabbitmq_global_messages_dead_lettered_{}_total", death_reasons.at(reason)),
               "Deaths for this reason, with a dead-letter exchange or without",
               totals.queues.dead_letters.at(reason) + totals.queues.discards.at(reason));
  }
  out.family("leveret_dead_letters_total", "Messages sent to a dead-letter exchange");
  for (std::size_t reason = 0; reason < death_reasons.size(); ++reason)
    out.sample(totals.queues.dead_letters.at(reason), label("reason", death_reasons.at(reason)));
  out.family("leveret_dropped_messages_total",
             "Messages that left the broker without being consumed, other than by a purge");
  for (std::size_t reason = 0; reason < death_reasons.size(); ++reason)
    out.sample(totals.queues.discards.at(reason), label("reason", death_reasons.at(reason)));
  out.sample(traffic[Traffic::drop_unroutable].total, label("reason", "unroutable"));
  out.sample(totals.dead_letters_not_taken, label("reason", "dead_letter_not_taken"));
  out.sample(totals.delayed_not_taken, label("reason", "delayed_not_taken"));
  out.sample(totals.queues.duplicates, label("reason", "duplicate"));
}

void write_commit_times(const CommitTimes& times, Exposition& out) {
  out.family("leveret_commit_duration_seconds", "Time to write and sync a commit", "histogram");
  std::uint64_t count = 0;
  for (std::size_t bucket = 0; bucket < times.counts.size(); ++bucket) {
    count += times.counts.at(bucket);
    out.sample(
        count,
        label("le", bucket < CommitTimes::bounds.size() ? fmt::to_string(CommitTimes::bounds.at(bucket)) : "+Inf"),
        "_bucket");
  }
  out.sample(times.total_seconds, "", "_sum");
  out.sample(count, "", "_count");
}

Names all_host_names(const Call& call) {
  Names names;
  for (const auto& [name, host] : call.broker().hosts()) names.push_back(name);
  return names;
}

void write_due_time(Exposition& out, std::string_view name, std::string_view help, TimePoint due) {
  out.family(name, help);
  if (due != never) out.sample(std::chrono::duration<double>(due.time_since_epoch()).count());
}

// Also adds every queue to `counts`, for the caller to use.
Task write_broker(Call& call, Exposition& out, QueueCounts& counts) {
  co_await each_queue(call, all_host_names(call), [&](Queue& queue) { counts.add(queue, call.now()); });
  write_objects(call, out, counts);
  write_traffic(call, out);
  write_commit_times(call.broker().statistics().commit_times, out);
  write_due_time(out, "leveret_next_retry_timestamp_seconds", "When the next waiting retry is due", counts.next_due);
  TimePoint next_delayed = never;
  co_await each_exchange(call, all_host_names(call), [&](Exchange& exchange) {
    if (is_delaying(exchange)) next_delayed = std::min(next_delayed, next_release(exchange));
  });
  write_due_time(out, "leveret_next_delayed_timestamp_seconds", "When the next delayed message is due", next_delayed);
}

}  // namespace

// This endpoint needs no login, so it shows no name that a client chose.
Task write_metrics(Call& call) {
  Exposition out(call);
  write_node_metrics(call, out);
  if (!call.uses_broker) co_return;
  QueueCounts counts;
  co_await write_broker(call, out, counts);
  for (const QueueGauge& gauge : queue_gauges) out.single(gauge.name, gauge.help, gauge.value(counts));
  for (const ExchangeGauge& gauge : exchange_gauges) {
    std::uint64_t sum = 0;
    co_await each_exchange(call, all_host_names(call), [&](Exchange& exchange) {
      if (gauge.applies(exchange)) sum += gauge.value(exchange);
    });
    out.single(gauge.name, gauge.help, sum);
  }
}

Task write_metrics_per_object(Call& call) {
  Exposition out(call);
  write_node_metrics(call, out);
  if (!call.uses_broker) co_return;
  QueueCounts all;
  co_await write_broker(call, out, all);
  for (const QueueGauge& gauge : queue_gauges) {
    out.family(gauge.name, gauge.help);
    co_await each_queue(call, all_host_names(call), [&](Queue& queue) {
      QueueCounts counts;
      counts.add(queue, call.now());
      out.sample(gauge.value(counts), label("vhost", host_of(queue).name()) + ',' + label("queue", queue.name()));
    });
  }
  for (const ExchangeGauge& gauge : exchange_gauges) {
    out.family(gauge.name, gauge.help);
    co_await each_exchange(call, all_host_names(call), [&](Exchange& exchange) {
      if (!gauge.applies(exchange)) return;
      out.sample(gauge.value(exchange),
                 label("vhost", exchange.host().name()) + ',' + label("exchange", exchange.name()));
    });
  }
}

}  // namespace leveret::http
