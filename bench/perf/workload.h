#pragma once

#include <cstdint>
#include <string>
#include <sys/types.h>
#include <vector>

namespace leveret::perf {

// A load, in AMQP's words. Each other protocol's driver does the nearest that it can. Zero turns a feature off.
struct Workload {
  // Says which use of a stream is timed. A stream is always written first and read afterwards.
  enum class Stream : std::uint8_t { none, write, read };

  std::string name;
  std::string description;
  std::string exchange_type = "direct";
  std::size_t publishers = 1;
  std::size_t queues = 1;  // Each has one consumer, if any has.
  std::size_t keys = 1;
  std::size_t body_bytes = 64;
  bool persistent = false;
  std::size_t unconfirmed = 0;     // For each publisher.
  std::size_t in_flight = 0;       // Published and not yet delivered, in all.
  std::uint16_t prefetch = 0;      // Without one, consumers do not acknowledge.
  std::uint32_t delay_ms = 0;      // Spent in a TTL queue on the way.
  bool acknowledges_each = false;  // Otherwise one acknowledgement covers all that a read brought.
  bool consumes = true;            // Otherwise the messages stay in their queues.
  bool quorum = false;             // Otherwise queues are of the broker's default type.
  Stream stream = Stream::none;
  bool is_mqtt = false;  // Only an MQTT broker can run it.
  unsigned qos = 0;      // Of MQTT subscriptions.
  bool is_bare = false;  // A relay of its own stands in for the broker.

  // The keys fall into this many groups, and each queue follows one by a wildcard. Such queues are exclusive, and all
  // others durable.
  std::size_t groups = 0;
  bool groups_conflate = false;
  std::size_t connections = 1;  // For a load of rounds.

  std::uint32_t history = 0;   // The changes of each key that a cache keeps.
  std::size_t conflating = 0;  // Conflating queues, each with a slow consumer.
  bool snapshot = false;       // Publishes until every key has a value, and then until a new subscriber has them all.
  double seconds = 3;
  std::uint64_t messages = 0;  // Stops after this many, not after `seconds`.
  pid_t broker_process = 0;    // If it is given, its processor time is measured.

  // Throws if its settings contradict each other, or need AMQP and do not have it.
  void require_possible(bool is_amqp) const;

  [[nodiscard]] bool is_cache() const { return exchange_type == "x-lvc"; }
  [[nodiscard]] bool is_stream() const { return stream != Stream::none; }
  [[nodiscard]] bool rereads_stream() const { return stream == Stream::read; }
  [[nodiscard]] bool binds_patterns_to_cache() const { return is_cache() && (queues + conflating > 0 || snapshot); }
  // Otherwise it counts deliveries.
  [[nodiscard]] bool counts_confirms() const { return queues == 0 || !consumes || (is_cache() && groups == 0); }
  [[nodiscard]] const char* counted() const {
    if (publishers == 0) return unconfirmed > 0 ? "messages" : "rounds";
    return counts_confirms() && !rereads_stream() ? "confirms" : "deliveries";
  }
};

inline const std::vector<Workload> workloads{
    {.name = "pipe", .description = "One publisher to one auto-ack consumer", .body_bytes = 16, .in_flight = 20'000},
    {.name = "durable",
     .description = "Persistent, confirmed and acknowledged",
     .publishers = 4,
     .body_bytes = 1024,
     .persistent = true,
     .unconfirmed = 1000,
     .prefetch = 1000},
    {.name = "lvc-fanin",
     .description = "Many publishers into a last-value cache",
     .exchange_type = "x-lvc",
     .publishers = 32,
     .queues = 0,
     .keys = 10'000,
     .persistent = true,
     .unconfirmed = 200},
    {.name = "lvc-snapshot",
     .description = "The same over a million keys, while a subscriber takes them all",
     .exchange_type = "x-lvc",
     .publishers = 32,
     .queues = 0,
     .keys = 1'000'000,
     .persistent = true,
     .unconfirmed = 200,
     .snapshot = true},
    {.name = "lvc-history",
     .description = "As lvc-fanin, into a cache that keeps each key's last changes",
     .exchange_type = "x-lvc",
     .publishers = 32,
     .queues = 0,
     .keys = 10'000,
     .persistent = true,
     .unconfirmed = 200,
     .history = 10},
    {.name = "lvc-subscribers",
     .description = "As lvc-fanin, to 100 subscribers that each follow a hundredth of the keys",
     .exchange_type = "x-lvc",
     .publishers = 32,
     .queues = 100,
     .keys = 10'000,
     .persistent = true,
     .unconfirmed = 200,
     .in_flight = 20'000,
     .groups = 100},
    {.name = "lvc-conflating",
     .description = "The same to 1,000 conflating subscribers, ten for each key",
     .exchange_type = "x-lvc",
     .publishers = 32,
     .queues = 1000,
     .keys = 10'000,
     .persistent = true,
     .unconfirmed = 200,
     .in_flight = 20'000,
     .groups = 100,
     .groups_conflate = true},
    {.name = "direct-fanin",
     .description = "As lvc-fanin, into an unbound direct exchange",
     .publishers = 32,
     .queues = 0,
     .keys = 10'000,
     .persistent = true,
     .unconfirmed = 200},
    {.name = "queue-fanin",
     .description = "As lvc-fanin, through a fanout exchange into a queue that nobody consumes",
     .exchange_type = "fanout",
     .publishers = 32,
     .keys = 10'000,
     .persistent = true,
     .unconfirmed = 200,
     .consumes = false},
    {.name = "stream-write",
     .description = "Confirmed publishes into a stream that nobody reads until the end",
     .publishers = 4,
     .persistent = true,
     .unconfirmed = 5000,
     .prefetch = 5000,
     .consumes = false,
     .stream = Workload::Stream::write},
    {.name = "stream-read",
     .description = "Fills a stream with --messages, and then reads it from the first for --seconds",
     .publishers = 4,
     .persistent = true,
     .unconfirmed = 5000,
     .prefetch = 5000,
     .consumes = false,
     .stream = Workload::Stream::read,
     .messages = 500'000},
    {.name = "topic",
     .description = "As pipe, through a wildcard binding for each key",
     .exchange_type = "topic",
     .keys = 1000,
     .in_flight = 20'000},
    {.name = "fanout",
     .description = "As pipe, to many queues",
     .exchange_type = "fanout",
     .queues = 50,
     .in_flight = 1000},
    {.name = "retry",
     .description = "As pipe, through a TTL queue that dead-letters",
     .in_flight = 20'000,
     .delay_ms = 10},
    {.name = "latency", .description = "One message in flight", .in_flight = 1},
    {.name = "relay",
     .description = "As latency, through a process that only copies bytes; needs no broker",
     .in_flight = 1,
     .is_bare = true},
    {.name = "one-by-one",
     .description = "One persistent publish at a time, each awaiting its confirm",
     .persistent = true,
     .unconfirmed = 1,
     .consumes = false},
    {.name = "mqtt-fanin",
     .description = "Many MQTT publishers of retained messages at QoS 1",
     .exchange_type = "x-lvc",
     .publishers = 32,
     .queues = 0,
     .keys = 10'000,
     .unconfirmed = 200,
     .is_mqtt = true},
    {.name = "mqtt-pipe",
     .description = "One MQTT publisher to one subscriber",
     .body_bytes = 16,
     .unconfirmed = 20'000,
     .in_flight = 20'000,
     .is_mqtt = true},
};

}  // namespace leveret::perf
