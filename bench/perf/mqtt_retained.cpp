#include "bench/perf/mqtt_retained.h"

#include <set>

#include "bench/perf/loss.h"
#include "bench/perf/mqtt_link.h"

namespace leveret::perf {
namespace {

struct RetainedReader {
  const KeyNames& names;
  const Payload& payload;
  const std::deque<Publisher>& publishers;
  std::set<std::size_t> awaited;
  std::size_t stale = 0;

  void on_message(const MqttMessage& message) {
    const Stamp stamp = payload.check(message.payload);
    const Publisher& publisher = publishers.at(stamp.publisher);
    const std::size_t key = publisher.key_of(stamp.sequence);
    if (message.topic != names.name(key) || awaited.erase(key) == 0)
      throw std::runtime_error(fmt::format("the last value of {} came twice or on another topic", names.name(key)));
    if (!message.is_retained) throw std::runtime_error("a retained message came without its flag");
    if (!publisher.is_last_for_its_key(stamp.sequence)) ++stale;
  }
};

struct PubackCounter {
  std::size_t count = 0;

  void on_puback(std::uint16_t) { ++count; }
};

}  // namespace

std::size_t check_retained(const Address& address, const KeyNames& names, const Payload& payload,
                           const std::deque<Publisher>& publishers) {
  RetainedReader reader{names, payload, publishers, keys_used(publishers)};
  const std::size_t total = reader.awaited.size();
  MqttLink link(address, names.first_word + "late");
  link.subscribe(names.every_key("#"), 0);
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

void clear_retained(const Address& address, const KeyNames& names, const std::deque<Publisher>& publishers) {
  constexpr std::uint16_t window = 1000;
  const std::set<std::size_t> keys = keys_used(publishers);
  MqttLink link(address, names.first_word + "clear");
  for (auto key = keys.begin(); key != keys.end();) {
    std::uint16_t sent = 0;
    while (key != keys.end() && sent < window)
      write_mqtt_publish(link.output(), {names.name(*key++), "", 1, true, ++sent});
    for (PubackCounter pubacks; pubacks.count < sent; link.take_events(pubacks)) link.wait();
  }
  link.close();
}

}  // namespace leveret::perf
