#include <csignal>
#include <deque>
#include <future>
#include <random>

#include "bench/perf/run.h"
#include "bench/perf/traffic.h"
#include "bench/scenarios/scenario.h"

namespace leveret::perf {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

// After the time that the broker takes to notice that it is quiet, and to give space back.
double disk_mb_at_rest(const OwnBroker& broker, const Scale& scale) {
  std::this_thread::sleep_for(std::chrono::duration<double>(scale.seconds));
  return broker.disk_mb();
}

Figures idle(OwnBroker& broker, const Scale&) {
  return {{"start_ms", broker.start_milliseconds()}, {"resident_mb", broker.resident_mb()}};
}

Figures backlog(OwnBroker& broker, const Scale& scale) {
  Figures figures;
  {
    Link link(broker.address());
    declare_queue(link, "q");
  }
  publish_batch(broker.address(), {"q", scale.count});
  figures.emplace_back("peak_mb_filling", broker.peak_resident_mb());
  figures.emplace_back("disk_mb_full", broker.disk_mb());
  broker.restart(SIGKILL);
  figures.emplace_back("start_ms_after_kill", broker.start_milliseconds());

  Link holder(broker.address());
  holder.call<BasicGetOk>(BasicGet{.queue = "q"});
  consume_in_order(broker.address(), {"q", scale.count - 1}, 1);
  figures.emplace_back("peak_mb_draining", broker.peak_resident_mb());
  figures.emplace_back("disk_mb_with_one_unacknowledged", disk_mb_at_rest(broker, scale));
  return figures;
}

Figures discarding(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  declare_queue(link, "q");
  publish_batch(broker.address(), {"q", scale.count});
  const double full = broker.disk_mb();
  link.call<QueuePurgeOk>(QueuePurge{.queue = "q"});
  const double purged = disk_mb_at_rest(broker, scale);
  publish_batch(broker.address(), {.queue = "q", .count = scale.count, .persistent = false});
  link.call<QueueDeleteOk>(QueueDelete{.queue = "q"});
  return {{"disk_mb_full", full}, {"disk_mb_purged", purged}, {"disk_mb_deleted", disk_mb_at_rest(broker, scale)}};
}

// Sends messages by `way`, which must bring each to the queue "due" after its own time.
Figures timeliness(OwnBroker& broker, const Scale& scale, Batch way) {
  Histogram lateness;
  auto consuming = std::async(std::launch::async, [&] {
    consume_batch(broker.address(), {"due", scale.count}, [&](const Stamp& stamp) {
      const auto late = Clock::now() - stamp.sent;
      if (late < 0ms) throw std::runtime_error("a message expired early");
      lateness.record(late);
    });
  });
  std::mt19937_64 random(1);
  std::uniform_int_distribution<std::int64_t> spread(1, std::max<std::int64_t>(1, std::llround(scale.seconds * 1000)));
  way.count = scale.count;
  way.expiration = [&](Clock::time_point) { return std::chrono::milliseconds(spread(random)); };
  publish_batch(broker.address(), way);
  consuming.get();
  return {{"peak_mb", broker.peak_resident_mb()},
          {"late_ms_p50", lateness.microseconds_at(0.5) / 1000},
          {"late_ms_p99", lateness.microseconds_at(0.99) / 1000},
          {"late_ms_max", lateness.microseconds_at(1) / 1000}};
}

Figures deadlines(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  declare_queue(link, "due");
  declare_queue(link, "waiting", dead_letters_to("due"));
  return timeliness(broker, scale, {.queue = "waiting"});
}

Figures delays(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  const Table direct = Table::build([](FieldWriter& out) { out.name("x-delayed-type").text("direct"); });
  link.call<ExchangeDeclareOk>(
      ExchangeDeclare{.exchange = "later", .type = "x-delayed-message", .durable = true, .arguments = direct.view()});
  declare_queue(link, "due");
  link.call<QueueBindOk>(QueueBind{.queue = "due", .exchange = "later", .routing_key = "due"});
  return timeliness(broker, scale, {.queue = "due", .exchange = "later", .delays = true});
}

Figures waiting_retries(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  declare_queue(link, "q", Table::build([&](FieldWriter& out) {
                  out.name("x-delayed-retry-type")
                      .text("all")
                      .name("x-delayed-retry-min")
                      .integer(std::llround(scale.seconds * 1000));
                }));
  publish_batch(broker.address(), {"q", scale.count});
  link.call<BasicQosOk>(BasicQos{.prefetch_count = 1000});
  link.call<BasicConsumeOk>(BasicConsume{.queue = "q"});
  Counter counter;
  for (std::uint64_t failed = 0; failed < scale.count; link.write()) {
    link.take_events(counter);
    if (counter.delivered > failed) {
      failed = counter.delivered;
      link.send(BasicNack{failed, true, true});
    } else {
      await_delivery(link, counter, scale.count);
    }
  }
  link.close();
  const double peak = broker.peak_resident_mb();
  broker.restart(SIGTERM);
  consume_in_order(broker.address(), {"q", scale.count});
  return {{"peak_mb", peak},
          {"start_ms", broker.start_milliseconds()},
          {"peak_mb_after_restart", broker.peak_resident_mb()}};
}

Figures many_keys(OwnBroker& broker, const Scale& scale) {
  const Workload load{.exchange_type = "x-lvc",
                      .queues = 0,
                      .keys = scale.count,
                      .body_bytes = 1024,
                      .persistent = true,
                      .unconfirmed = 1000,
                      .messages = scale.count};
  std::ignore = run(broker.address(), load, false);
  return {{"peak_mb", broker.peak_resident_mb()}};
}

Figures many_connections(OwnBroker& broker, const Scale& scale) {
  std::deque<Link> links;
  while (links.size() < scale.count) links.emplace_back(broker.address());
  return {{"peak_mb", broker.peak_resident_mb()}};
}

Figures many_queues(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  for (std::uint64_t index = 0; index < scale.count; ++index) declare_queue(link, std::to_string(index));
  return {{"peak_mb", broker.peak_resident_mb()}};
}

Figures stalled_consumer(OwnBroker& broker, const Scale& scale) {
  Link stalled(broker.address());
  declare_queue(stalled, "q");
  stalled.call<BasicConsumeOk>(BasicConsume{.queue = "q", .no_ack = true});
  publish_batch(broker.address(), {"q", scale.count, 1024, false});
  const Payload payload(1024);
  std::uint64_t next = 0;
  Counter counter{.on_body = [&](std::string_view body) { require_order(payload.check(body), next); }};
  for (; counter.delivered < scale.count; stalled.take_events(counter)) await_delivery(stalled, counter, scale.count);
  return {{"peak_mb", broker.peak_resident_mb()}};
}

// Does the same work twice. Whatever leaks shows as a rise from the first time to the second.
Figures twice(const OwnBroker& broker, const Scale& scale, const std::function<void()>& work) {
  Figures figures;
  for (const std::string round : {"once", "twice"}) {
    work();
    figures.emplace_back("disk_mb_" + round, disk_mb_at_rest(broker, scale));
    figures.emplace_back("resident_mb_" + round, broker.resident_mb());
  }
  return figures;
}

Figures hot_key(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  link.call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = "x", .type = "x-lvc", .durable = true});
  return twice(broker, scale,
               [&] { publish_batch(broker.address(), {.queue = "k", .count = scale.count, .exchange = "x"}); });
}

// The same updates twice: to the cache alone, and then with the subscriber.
Figures stalled_conflating(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  const Table topics = Table::build([](FieldWriter& out) { out.name("x-lvc-match").text("topic"); });
  link.call<ExchangeDeclareOk>(
      ExchangeDeclare{.exchange = "x", .type = "x-lvc", .durable = true, .arguments = topics.view()});
  Figures figures;
  const auto update = [&](const std::string& round) {
    publish_batch(broker.address(), {.count = scale.count, .exchange = "x", .keys = 1000});
    figures.emplace_back("disk_mb_" + round, disk_mb_at_rest(broker, scale));
    figures.emplace_back("peak_mb_" + round, broker.peak_resident_mb());
  };
  update("without");

  Link stalled(broker.address());
  declare_queue(stalled, "q", Table::build([](FieldWriter& out) { out.name("x-conflate").boolean(true); }));
  stalled.call<BasicQosOk>(BasicQos{.prefetch_count = 1});
  stalled.call<BasicConsumeOk>(BasicConsume{.queue = "q"});
  link.call<QueueBindOk>(QueueBind{.queue = "q", .exchange = "x", .routing_key = "#"});
  update("with");
  figures.emplace_back("waiting", message_count(link, "q"));
  return figures;
}

Figures reply_queues(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  return twice(broker, scale, [&] {
    for (std::uint64_t count = 0; count < scale.count; ++count) {
      const std::string name(link.call<QueueDeclareOk>(QueueDeclare{.durable = count % 10 == 0}).queue);
      link.send(QueueBind{.queue = name, .exchange = "amq.topic", .routing_key = name, .no_wait = true});
      append_publish(link, {.queue = name}, "reply");
      link.call<QueueDeleteOk>(QueueDelete{.queue = name});
    }
  });
}

}  // namespace

std::vector<Scenario> memory_scenarios() {
  return {
      {"idle", "Starts a broker", idle, {}},
      {"backlog", "Queues 100 B messages, kills the broker, and drains them", backlog, {10'000'000, 5}},
      {"discarding", "Purges, then deletes, a queue of 100 B messages", discarding, {2'000'000, 5}},
      {"deadlines", "Dead-letters messages whose expirations are spread over --seconds", deadlines, {1'000'000, 120}},
      {"delays", "Delays messages in an exchange, by times spread over --seconds", delays, {1'000'000, 120}},
      {"waiting-retries",
       "Fails every message of a queue whose backoff is --seconds, and restarts",
       waiting_retries,
       {1'000'000, 10}},
      {"many-keys", "Caches 1 KB values, and reads each back", many_keys, {1'000'000}},
      {"many-connections", "Opens idle connections, each with a channel", many_connections, {10'000}},
      {"many-queues", "Declares durable queues", many_queues, {10'000}},
      {"stalled-consumer", "Publishes 1 KB messages to a consumer that is not reading", stalled_consumer, {2'097'152}},
      {"stalled-conflating",
       "Updates 1,000 keys for a stalled subscriber of a conflating queue",
       stalled_conflating,
       {10'000'000, 5}},
      {"hot-key", "Updates one last value", hot_key, {1'000'000, 5}},
      {"reply-queues", "Declares, uses and deletes queues, one in ten durable", reply_queues, {100'000, 5}},
  };
}

}  // namespace leveret::perf
