#include "bench/perf/mqtt_retained.h"

#include <algorithm>
#include <set>

#include "bench/perf/loss.h"

namespace leveret::perf {
namespace {

std::set<std::size_t> topics_used(const std::deque<MqttPublisher>& publishers) {
  std::set<std::size_t> keys;
  for (const MqttPublisher& publisher : publishers) {
    const std::uint64_t count = std::min<std::uint64_t>(publisher.published(), publisher.keys().size());
    for (std::uint64_t sequence = 0; sequence < count; ++sequence) keys.insert(publisher.keys().key_of(sequence));
  }
  return keys;
}

struct RetainedReader {
  const MqttNames& names;
  const Payload& payload;
  const std::deque<MqttPublisher>& publishers;
  std::set<std::size_t> awaited;
  std::size_t stale = 0;

  void on_message(const MqttMessage& message) {
    const Stamp stamp = payload.check(message.payload);
    const MqttPublisher& publisher = publishers.at(stamp.publisher);
    const std::size_t key = publisher.keys().key_of(stamp.sequence);
    if (message.topic != names.topic(key) || awaited.erase(key) == 0)
      throw std::runtime_error(fmt::format("the last value of {} came twice or on another topic", names.topic(key)));
    if (!message.is_retained) throw std::runtime_error("a retained message came without its flag");
    if (stamp.sequence + publisher.keys().size() < publisher.published()) ++stale;
  }
};

struct PubackCounter {
  std::size_t count = 0;

  void on_puback(std::uint16_t) { ++count; }
};

}  // namespace

std::size_t check_retained(const Address& address, const MqttNames& names, const Payload& payload,
                           const std::deque<MqttPublisher>& publishers) {
  RetainedReader reader{names, payload, publishers, topics_used(publishers)};
  const std::size_t total = reader.awaited.size();
  MqttLink link(address, names.client("late"));
  link.subscribe(names.every_topic(), 0);
  try {
    for (link.take_events(reader); !reader.awaited.empty(); link.take_events(reader)) link.wait();
  } catch (const Silence&) {
    // MQTT does not mark the end of the retained messages, so only silence shows that one is missing.
    throw Loss("last values", reader.awaited.size() + reader.stale, total);
  }
  link.close();
  if (reader.stale > 0) throw Loss("last values", reader.stale, total);
  return total;
}

void clear_retained(const Address& address, const MqttNames& names, const std::deque<MqttPublisher>& publishers) {
  constexpr std::uint16_t window = 1000;
  const std::set<std::size_t> keys = topics_used(publishers);
  MqttLink link(address, names.client("clear"));
  for (auto key = keys.begin(); key != keys.end();) {
    std::uint16_t sent = 0;
    while (key != keys.end() && sent < window)
      write_mqtt_publish(link.output(), {names.topic(*key++), "", 1, true, ++sent});
    for (PubackCounter pubacks; pubacks.count < sent; link.take_events(pubacks)) link.wait();
  }
  link.close();
}

}  // namespace leveret::perf
