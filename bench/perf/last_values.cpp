#include "bench/perf/last_values.h"

#include <map>
#include <set>

#include "bench/perf/loss.h"
#include "bench/perf/snapshot.h"
#include "bench/perf/traffic.h"

namespace leveret::perf {
namespace {

struct LateSubscriber {
  const KeyNames& names;
  const Payload& payload;
  const std::deque<Publisher>& publishers;
  std::size_t least_next_key = 0;  // Keys are bound in rising order.
  std::size_t values = 0;          // Those that are up to date.
  std::size_t markers = 0;

  void on_delivery(std::uint64_t, std::string_view body) {
    if (body.empty()) {
      ++markers;
      return;
    }
    const Stamp stamp = payload.check(body);
    const Publisher& publisher = publishers.at(stamp.publisher);
    const std::size_t key = publisher.key_of(stamp.sequence);
    if (key < least_next_key) {
      throw std::runtime_error(fmt::format("the last value of {} came twice or under another key", names.name(key)));
    }
    least_next_key = key + 1;
    if (publisher.is_last_for_its_key(stamp.sequence)) ++values;
  }
  static void on_confirm(std::uint64_t, bool) {}
};

// Publishers may share a key, so its history must hold an unbroken run of each one's last updates.
void require_last_updates(std::size_t key, const std::vector<Stamp>& history, const std::deque<Publisher>& publishers) {
  std::map<std::size_t, std::uint64_t> later_updates;  // By publisher.
  for (std::size_t index = history.size(); index-- > 0;) {
    const Stamp& stamp = history[index];
    const Publisher& publisher = publishers.at(stamp.publisher);
    const std::uint64_t age = (publisher.published() - 1 - stamp.sequence) / publisher.key_count();
    if (publisher.key_of(stamp.sequence) != key || age != later_updates[stamp.publisher]++)
      throw std::runtime_error(fmt::format("the history of {} is not its last updates in order", routing_key(key)));
  }
}

}  // namespace

std::size_t check_last_values(const Address& address, const std::string& exchange, const KeyNames& names,
                              const Payload& payload, const std::deque<Publisher>& publishers) {
  using namespace protocol;
  const std::set<std::size_t> keys = keys_used(publishers);

  Link link(address);
  const std::string queue(link.call<QueueDeclareOk>(QueueDeclare{.exclusive = true}).queue);
  // Through an exchange, since only exchange.unbind can go unanswered, and a million keys should not leave as many
  // bindings in the broker's memory.
  const std::string relay = exchange + "-relay";
  link.call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = relay, .type = "fanout", .auto_delete = true});
  link.call<QueueBindOk>(QueueBind{.queue = queue, .exchange = relay});
  link.call<BasicConsumeOk>(BasicConsume{.queue = queue, .no_ack = true});
  LateSubscriber subscriber{names, payload, publishers};
  constexpr std::size_t window = 1000;
  for (auto key = keys.begin(); key != keys.end();) {
    for (std::size_t bound = 0; key != keys.end() && bound < window; ++bound) {
      const std::string name = names.name(*key++);
      link.send(ExchangeBind{.destination = relay, .source = exchange, .routing_key = name, .no_wait = true});
      link.send(ExchangeUnbind{.destination = relay, .source = exchange, .routing_key = name, .no_wait = true});
    }
    // An empty message follows these keys' values through the queue, so a value that has not come by then is lost.
    append_publish(link, {.queue = queue, .persistent = false}, "");
    for (const std::size_t before = subscriber.markers; subscriber.markers == before; link.take_events(subscriber))
      link.wait();
  }
  link.close();
  if (subscriber.values < keys.size()) throw Loss("last values", keys.size() - subscriber.values, keys.size());
  return keys.size();
}

std::size_t check_histories(const Address& address, const std::string& exchange, const Payload& payload,
                            const std::deque<Publisher>& publishers, std::uint32_t depth) {
  using namespace protocol;
  std::map<std::size_t, std::uint64_t> updates;  // By key.
  for (const Publisher& publisher : publishers)
    updates[publisher.key_of(0)] += (publisher.published() + publisher.key_count() - 1) / publisher.key_count();

  const Table arguments = Table::build([&](FieldWriter& out) { out.name("x-lvc-history").integer(depth); });
  std::size_t checked = 0;
  for (const auto& [key, count] : updates) {
    std::vector<Stamp> history;
    take_snapshot(address, exchange, routing_key(key), arguments,
                  [&](const Replayed& update) { history.push_back(payload.check(update.body)); });
    if (const std::uint64_t due = std::min<std::uint64_t>(count, depth); history.size() != due) {
      throw std::runtime_error(
          fmt::format("the history of {} has {} updates, not {}", routing_key(key), history.size(), due));
    }
    require_last_updates(key, history, publishers);
    checked += history.size();
  }
  return checked;
}

}  // namespace leveret::perf
