#include "bench/perf/last_values.h"

#include <set>

namespace leveret::perf {
namespace {

struct LateSubscriber {
  const Payload& payload;
  const std::deque<Publisher>& publishers;
  std::set<std::size_t>::const_iterator next_key;
  std::size_t awaited = 0;

  void on_delivery(std::uint64_t, std::string_view body) {
    if (awaited-- == 0) throw std::runtime_error("a last value came twice");
    const Stamp stamp = payload.check(body);
    const Publisher& publisher = publishers.at(stamp.publisher);
    const std::size_t key = *next_key++;
    if (publisher.key_of(stamp.sequence) != key) {
      throw std::runtime_error(fmt::format("the last value of {} is missing or misplaced", routing_key(key)));
    }
    if (!publisher.is_last_for_its_key(stamp.sequence)) {
      throw std::runtime_error(fmt::format("the last value of {} is out of date", routing_key(key)));
    }
  }
  static void on_confirm(std::uint64_t, bool) {}
};

}  // namespace

std::size_t check_last_values(const Address& address, const std::string& exchange, const Payload& payload,
                              const std::deque<Publisher>& publishers) {
  using namespace protocol;
  std::set<std::size_t> keys;
  for (const Publisher& publisher : publishers) {
    for (std::uint64_t sequence = 0; sequence < publisher.keys_used(); ++sequence)
      keys.insert(publisher.key_of(sequence));
  }

  Link link(address);
  const std::string queue(link.call<QueueDeclareOk>(QueueDeclare{.exclusive = true}).queue);
  // Through an exchange, since only exchange.unbind can go unanswered, and a million keys should not leave as many
  // bindings in the broker's memory.
  const std::string relay = exchange + "-relay";
  link.call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = relay, .type = "fanout", .auto_delete = true});
  link.call<QueueBindOk>(QueueBind{.queue = queue, .exchange = relay});
  link.call<BasicConsumeOk>(BasicConsume{.queue = queue, .no_ack = true});
  LateSubscriber subscriber{payload, publishers, keys.begin()};
  for (auto key = keys.begin(); key != keys.end() || subscriber.awaited > 0;) {
    for (constexpr std::size_t window = 1000; key != keys.end() && subscriber.awaited < window; ++subscriber.awaited) {
      const std::string name = routing_key(*key++);
      link.send(ExchangeBind{.destination = relay, .source = exchange, .routing_key = name, .no_wait = true});
      link.send(ExchangeUnbind{.destination = relay, .source = exchange, .routing_key = name, .no_wait = true});
    }
    link.wait();
    link.take_events(subscriber);
  }
  link.close();
  return keys.size();
}

}  // namespace leveret::perf
