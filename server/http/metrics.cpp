#include <fmt/format.h>

#include "server/http/api/handlers.h"
#include "server/http/exchange_kinds.h"
#include "server/http/exposition.h"
#include "server/http/node_metrics.h"
#include "server/http/object_metrics.h"
#include "server/http/totals.h"
#include "server/http/walks.h"

namespace leveret::http {
namespace {

constexpr const char* protocol_label = R"(protocol="amqp091")";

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
  out.single("rabbitmq_queues_declared_total", "Declarations of queues, new or not", totals.queues_declared);
  out.single("rabbitmq_global_consumers", "Consumers", counts.consumers, protocol_label);
  out.single("rabbitmq_queues_created_total", "Queues created", total(totals.queues_created));
  out.single("rabbitmq_queues_deleted_total", "Queues deleted", total(totals.queues_deleted));
  out.single("rabbitmq_connection_incoming_bytes_total", "Bytes received from clients", totals.bytes_received);
  out.single("rabbitmq_connection_outgoing_bytes_total", "Bytes sent to clients", totals.bytes_sent);
}

void write_traffic(const Call& call, Exposition& out) {
  const Statistics& totals = call.broker().statistics();
  Traffic::Readings traffic = totals.deleted_hosts;
  for (const auto& [name, host] : call.broker().hosts()) host->traffic().add_to(traffic, call.now());
  const auto global = [&](std::string_view name, std::string_view help, std::uint64_t count,
                          std::initializer_list<Traffic::Event> by_protocol = {}) {
    out.family(fmt::format("rabbitmq_global_messages_{}_total", name), help);
    for (const auto& [protocol, events] : totals.traffic_by_protocol) {
      std::uint64_t part = 0;
      for (const Traffic::Event event : by_protocol) part += events.at(event);
      if (by_protocol.size() > 0) out.sample(part, label("protocol", protocol));
      count -= part;
    }
    out.sample(count, protocol_label);
  };
  const auto of_event = [&](std::string_view name, std::string_view help, Traffic::Event event) {
    global(name, help, traffic.at(event).total, {event});
  };
  of_event("received", "Messages published", Traffic::publish);
  global("received_confirm", "Messages published on channels with confirms", totals.received_to_confirm);
  global("routed", "Copies offered to queues", totals.routed_copies);
  of_event("confirmed", "Publishes confirmed", Traffic::confirm);
  of_event("unroutable_dropped", "Unroutable messages dropped", Traffic::drop_unroutable);
  of_event("unroutable_returned", "Unroutable messages returned", Traffic::return_unroutable);
  global("delivered", "Deliveries of every kind", all_deliveries(traffic).total,
         {Traffic::deliver, Traffic::deliver_no_ack});
  of_event("delivered_consume_manual_ack", "Deliveries to consumers that acknowledge", Traffic::deliver);
  of_event("delivered_consume_auto_ack", "Deliveries to consumers that do not", Traffic::deliver_no_ack);
  of_event("delivered_get_manual_ack", "Gets to be acknowledged", Traffic::get);
  of_event("delivered_get_auto_ack", "Gets not to be acknowledged", Traffic::get_no_ack);
  of_event("get_empty", "Gets that found nothing", Traffic::get_empty);
  of_event("redelivered", "Deliveries marked redelivered", Traffic::redeliver);
  of_event("acknowledged", "Deliveries acknowledged", Traffic::ack);

  for (std::size_t reason = 0; reason < death_reasons.size(); ++reason) {
    out.single(fmt::format("rabbitmq_global_messages_dead_lettered_{}_total", death_reasons.at(reason)),
               "Deaths for this reason, with a dead-letter exchange or without",
               totals.losses.dead_letters.at(reason) + totals.losses.drops.at(reason));
  }
  out.family("leveret_dead_letters_total", "Messages sent to a dead-letter exchange");
  for (std::size_t reason = 0; reason < death_reasons.size(); ++reason)
    out.sample(totals.losses.dead_letters.at(reason), label("reason", death_reasons.at(reason)));
  out.family("leveret_dropped_messages_total",
             "Messages that left the broker without being consumed, other than by a purge");
  for (std::size_t reason = 0; reason < death_reasons.size(); ++reason)
    out.sample(totals.losses.drops.at(reason), label("reason", death_reasons.at(reason)));
  out.sample(traffic[Traffic::drop_unroutable].total, label("reason", "unroutable"));
  for (const auto reason : {DropReason::dead_letter_not_taken, DropReason::duplicate}) {
    const auto index = static_cast<std::size_t>(reason);
    out.sample(totals.losses.drops.at(index), label("reason", drop_reasons.at(index)));
  }
  out.sample(totals.delayed_not_taken, label("reason", "delayed_not_taken"));
}

void write_histogram(Exposition& out, std::string_view name, std::string_view help, const auto& histogram,
                     const std::string& labels = "") {
  out.family(name, help, "histogram");
  std::uint64_t count = 0;
  for (std::size_t bucket = 0; bucket < histogram.counts.size(); ++bucket) {
    count += histogram.counts.at(bucket);
    const std::string bound =
        label("le", bucket < histogram.bounds.size() ? fmt::to_string(histogram.bounds.at(bucket)) : "+Inf");
    out.sample(count, labels.empty() ? bound : fmt::format("{},{}", labels, bound), "_bucket");
  }
  out.sample(histogram.sum, labels, "_sum");
  out.sample(count, labels, "_count");
}

void write_refusals(const Statistics& totals, Exposition& out) {
  out.family("leveret_limit_refusals_total", "Connections, channels, queues and publishes that a limit refused");
  for (const std::string_view limit : {TenantLimits::connections, TenantLimits::channels, TenantLimits::queues,
                                       TenantLimits::stored_bytes, TenantLimits::cached_keys}) {
    const auto found = totals.limit_refusals.find(limit);
    out.sample(found != totals.limit_refusals.end() ? found->second : 0, label("limit", limit));
  }
}

void write_due_time(Exposition& out, std::string_view name, std::string_view help, TimePoint due) {
  out.family(name, help);
  if (due != never) out.sample(std::chrono::duration<double>(due.time_since_epoch()).count());
}

// Also adds every queue to `counts`, for the caller to use.
Task write_broker(Call& call, Exposition& out, QueueCounts& counts) {
  co_await each_queue(call, call.all_host_names(), [&](Queue& queue) { counts.add(queue, call.now()); });
  write_objects(call, out, counts);
  write_traffic(call, out);
  const Statistics& totals = call.broker().statistics();
  write_refusals(totals, out);
  write_histogram(out, "rabbitmq_message_size_bytes", "Body bytes of published messages", totals.published_body_bytes,
                  protocol_label);
  write_histogram(out, "leveret_commit_duration_seconds", "Time to write and sync a commit", totals.commit_seconds);
  std::uint64_t publishers = 0;
  co_await each_channel(call, [&](const ClientConnection&, const ChannelDetails& channel) {
    if (channel.traffic[Traffic::publish].total > 0) ++publishers;
  });
  out.single("rabbitmq_global_publishers", "Channels that have published", publishers, protocol_label);
  std::map<std::string_view, std::uint64_t> connections;
  co_await each_connection(call,
                           [&](const ClientConnection& connection) { ++connections[connection.details().protocol]; });
  out.family("leveret_connections", "Open connections, by protocol");
  for (const auto& [protocol, count] : connections) out.sample(count, label("protocol", protocol));
  write_due_time(out, "leveret_next_retry_timestamp_seconds", "When the next waiting retry is due", counts.next_due);
  TimePoint next_delayed = never;
  co_await each_exchange(call, call.all_host_names(), [&](Exchange& exchange) {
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
  co_await write_object_totals(call, out, counts);
}

Task write_metrics_per_object(Call& call) {
  Exposition out(call);
  write_node_metrics(call, out);
  if (!call.uses_broker) co_return;
  QueueCounts counts;
  co_await write_broker(call, out, counts);
  co_await write_each_object(call, out);
}

}  // namespace leveret::http
