#include "server/http/object_metrics.h"

#include "server/http/exchange_kinds.h"
#include "server/http/walks.h"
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

struct CacheCounter {
  const char* name;
  const char* help;
  std::uint64_t UpdateCounts::* count;
};

constexpr std::array cache_counters{
    CacheCounter{"leveret_cache_updates_total", "Keys that were set or deleted", &UpdateCounts::applied},
    CacheCounter{"leveret_cache_conflicts_total", "Updates whose condition did not hold", &UpdateCounts::conflicts},
};

struct QueueCounter {
  const char* name;
  const char* help;
  Reading (*value)(const Traffic::Readings&);
};

constexpr std::array queue_counters{
    QueueCounter{"rabbitmq_queue_messages_published_total", "Messages that the queue took",
                 [](const Traffic::Readings& traffic) { return traffic[Traffic::publish]; }},
    QueueCounter{"leveret_queue_messages_delivered_total", "Deliveries of every kind", all_deliveries},
    QueueCounter{"rabbitmq_queue_messages_redelivered_total", "Deliveries marked redelivered",
                 [](const Traffic::Readings& traffic) { return traffic[Traffic::redeliver]; }},
    QueueCounter{"rabbitmq_queue_messages_acked_total", "Deliveries acknowledged",
                 [](const Traffic::Readings& traffic) { return traffic[Traffic::ack]; }},
};

constexpr const char* oldest_age_name = "leveret_queue_oldest_message_age_seconds";
constexpr const char* oldest_age_help = "Time since the oldest unsettled message arrived";

std::string labels_of(const Queue& queue) {
  return label("vhost", host_of(queue).name()) + ',' + label("queue", queue.name());
}

std::string labels_of(const Exchange& exchange) {
  return label("vhost", exchange.host().name()) + ',' + label("exchange", exchange.name());
}

double seconds_since(const Call& call, TimePoint time) {
  return std::chrono::duration<double>(call.now() - std::min(time, call.now())).count();
}

// Most queues lose nothing, so a series appears only once its count is above zero.
Task write_losses(Call& call, Exposition& out, auto Losses::* counts) {
  return each_queue(call, call.all_host_names(), [&out, counts](Queue& queue) {
    const Losses* losses = queue.statistics().losses.get();
    for (std::size_t reason = 0; losses != nullptr && reason < (losses->*counts).size(); ++reason) {
      if (const std::uint64_t count = (losses->*counts).at(reason); count > 0)
        out.sample(count, labels_of(queue) + ',' + label("reason", drop_reasons.at(reason)));
    }
  });
}

Task write_each_queue(Call& call, Exposition& out) {
  for (const QueueGauge& gauge : queue_gauges) {
    out.family(gauge.name, gauge.help);
    co_await each_queue(call, call.all_host_names(), [&](Queue& queue) {
      QueueCounts counts;
      counts.add(queue, call.now());
      out.sample(gauge.value(counts), labels_of(queue));
    });
  }
  for (const QueueCounter& counter : queue_counters) {
    out.family(counter.name, counter.help);
    co_await each_queue(call, call.all_host_names(), [&](Queue& queue) {
      out.sample(counter.value(queue.statistics().traffic.read(call.now())).total, labels_of(queue));
    });
  }
  out.family(oldest_age_name, oldest_age_help);
  co_await each_queue(call, call.all_host_names(), [&](Queue& queue) {
    out.sample(seconds_since(call, queue.backlog().oldest_arrival()), labels_of(queue));
  });
  out.family("leveret_queue_dropped_messages_total", "Messages that the queue dropped, refused or replaced");
  co_await write_losses(call, out, &Losses::drops);
  out.family("leveret_queue_dead_letters_total", "Messages that the queue sent to its dead-letter exchange");
  co_await write_losses(call, out, &Losses::dead_letters);
}

Task write_each_exchange(Call& call, Exposition& out) {
  for (const ExchangeGauge& gauge : exchange_gauges) {
    out.family(gauge.name, gauge.help);
    co_await each_exchange(call, call.all_host_names(), [&](Exchange& exchange) {
      if (gauge.applies(exchange)) out.sample(gauge.value(exchange), labels_of(exchange));
    });
  }
  for (const CacheCounter& counter : cache_counters) {
    out.family(counter.name, counter.help);
    co_await each_exchange(call, call.all_host_names(), [&](const Exchange& exchange) {
      if (is_cache(exchange)) out.sample(exchange.type().update_counts().*counter.count, labels_of(exchange));
    });
  }
}

void write_each_host(const Call& call, Exposition& out) {
  const auto each_limit = [&](const auto& value_of) {
    for (const auto& [name, host] : call.broker().hosts()) {
      for (const std::string_view limit : TenantLimits::of_host) {
        if (const std::uint64_t value = value_of(host->quota(), limit); value != TenantLimits::unlimited)
          out.sample(value, label("vhost", name) + ',' + label("limit", limit));
      }
    }
  };
  out.family("leveret_vhost_used", "How much a virtual host uses of what a limit can cap");
  each_limit([](const Quota& quota, std::string_view limit) { return quota.used(limit); });
  out.family("leveret_vhost_limit", "The limits that are set");
  each_limit([](const Quota& quota, std::string_view limit) { return quota.limits()[limit]; });
}

}  // namespace

Task write_object_totals(Call& call, Exposition& out, const QueueCounts& counts) {
  for (const QueueGauge& gauge : queue_gauges) out.single(gauge.name, gauge.help, gauge.value(counts));
  out.single(oldest_age_name, oldest_age_help, seconds_since(call, counts.oldest_arrival));
  std::array<std::uint64_t, exchange_gauges.size()> sums{};
  UpdateCounts updates = call.broker().statistics().deleted_caches;
  co_await each_exchange(call, call.all_host_names(), [&](Exchange& exchange) {
    updates += exchange.type().update_counts();
    for (std::size_t index = 0; index < sums.size(); ++index) {
      if (exchange_gauges.at(index).applies(exchange)) sums.at(index) += exchange_gauges.at(index).value(exchange);
    }
  });
  for (std::size_t index = 0; index < sums.size(); ++index)
    out.single(exchange_gauges.at(index).name, exchange_gauges.at(index).help, sums.at(index));
  for (const CacheCounter& counter : cache_counters) out.single(counter.name, counter.help, updates.*counter.count);
}

Task write_each_object(Call& call, Exposition& out) {
  write_each_host(call, out);
  co_await write_each_queue(call, out);
  co_await write_each_exchange(call, out);
}

}  // namespace leveret::http
