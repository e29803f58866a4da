#include <boost/json/array.hpp>

#include "bench/scaling/operation.h"

namespace leveret::perf::scaling {
namespace {

using namespace protocol;

void dead_letter_cycle(Trial& trial) {
  Client& client = trial.client();
  client.declare_bound_queues(trial.size(), "amq.fanout", "",
                              {{"x-message-ttl", 0}, {"x-dead-letter-exchange", "amq.fanout"}});
  trial.measure_or_refusal([&] { client.publish("amq.fanout", ""); });
  trial.bound_mb("memory", trial.result().memory_growth_mb, 50);
}

void publish_with_cc(Trial& trial, const char* type, const char* binding_key, const Fields& arguments) {
  Client& client = trial.client();
  client.declare_exchange("x", type, arguments);
  client.declare_bound_queues(trial.scaled(1000), "x", binding_key);
  // Keys of up to two bytes, so that 18,000 different ones fit in a frame.
  boost::json::array keys;
  for (std::uint64_t index = 0; index < trial.size(); ++index)
    keys.emplace_back(std::string{static_cast<char>(64 + index % 192), static_cast<char>(64 + index / 192 % 192)});
  trial.measure_or_refusal([&] { client.publish("x", "k", "message", {{"CC", keys}}); });
  trial.bound_mb("memory", trial.result().memory_growth_mb, 50);
}

auto cc_keys(const char* type, const char* binding_key, const Fields& arguments = {}) {
  return [=](Trial& trial) { publish_with_cc(trial, type, binding_key, arguments); };
}

template <std::size_t BodyBytes>
void headers_bindings(Trial& trial) {
  Client& client = trial.client();
  client.declare_queue("q");
  for (std::uint64_t index = 0; index < trial.size(); ++index) client.bind("q", "amq.headers", "", {{"id", index}});
  const std::string body(BodyBytes, 'x');
  trial.measure([&] {
    for (std::uint64_t sent = 0; sent < trial.scaled(2000); ++sent)
      client.publish("amq.headers", "", body, {{"id", sent % trial.size()}});
  });
  require_count("messages were routed", client.ready("q"), trial.scaled(2000));
}

void hash_bindings(Trial& trial) {
  trial.client().declare_exchange("x", "x-consistent-hash");
  trial.client().declare_bound_queues(trial.size(), "x", "1");
  trial.measure([&] { trial.client().publish_keys("x", trial.scaled(2000)); });
}

void topic_bindings(Trial& trial) {
  Client& client = trial.client();
  client.declare_queue("q");
  for (std::uint64_t index = 0; index < trial.size(); ++index) client.bind("q", "amq.topic", "#", {{"id", index}});
  trial.measure([&] { client.publish_keys("amq.topic", trial.scaled(2000)); });
  require_count("messages were routed", client.ready("q"), trial.scaled(2000));
}

void exchange_chain(Trial& trial) {
  Client& client = trial.client();
  client.declare_exchange("x0", "fanout");
  for (std::uint64_t index = 1; index <= trial.size(); ++index) {
    client.declare_exchange(numbered("x", index), "fanout");
    client.send(ExchangeBind{.destination = numbered("x", index), .source = numbered("x", index - 1), .no_wait = true});
  }
  client.declare_queue("q");
  client.bind("q", numbered("x", trial.size()), "");
  trial.measure([&] { client.publish_keys("x0", trial.scaled(2000)); });
  require_count("messages were routed", client.ready("q"), trial.scaled(2000));
}

void wide_fanout(Trial& trial) {
  trial.client().declare_bound_queues(trial.size(), "amq.fanout");
  trial.measure([&] { trial.client().publish_keys("amq.fanout", 20); });
  require_count("messages were routed", trial.client().ready("q0"), 20);
}

void busy_consumers(Trial& trial) {
  Client& client = trial.client();
  client.declare_queue("q", {{"x-message-ttl", 0}});
  client.call<BasicQosOk>(BasicQos{.prefetch_count = 1});
  for (std::uint64_t index = 0; index < trial.size(); ++index) client.consume("q");
  client.fill("q", trial.size());
  client.await_deliveries(trial.size());
  trial.measure([&] { client.fill("q", 10 * trial.size()); });
  require_count("messages were delivered", client.delivered(), trial.size());
}

}  // namespace

std::vector<Operation> routing_operations() {
  return {
      {"dead-letter-cycle", "Publishes to N queues with TTL 0 that dead-letter to their fanout", 90, dead_letter_cycle},
      {"cc-fanout", "Publishes with N CC keys to a fanout of 1,000 queues", 18'000, cc_keys("fanout", "")},
      {"cc-topic", "The same to a topic exchange", 18'000, cc_keys("topic", "#")},
      {"cc-headers", "The same to a headers exchange", 18'000, cc_keys("headers", "")},
      {"cc-hash", "The same to a consistent-hash exchange", 18'000, cc_keys("x-consistent-hash", "1")},
      {"cc-cache", "The same to a cache", 18'000, cc_keys("x-lvc", "#", {{"x-lvc-match", "topic"}})},
      {"headers-bindings", "Publishes 2,000 to a headers exchange with N bindings", 10'000, headers_bindings<7>},
      {"headers-large", "The same with bodies of 10 KB, each of which is a read of its own", 10'000,
       headers_bindings<10'000>},
      {"hash-bindings", "Publishes 2,000 to a consistent-hash exchange with N queues", 10'000, hash_bindings},
      {"topic-bindings", "Publishes 2,000 that each match N topic bindings of one queue", 10'000, topic_bindings},
      {"exchange-chain", "Publishes 2,000 through a chain of N exchanges", 5000, exchange_chain},
      {"wide-fanout", "Publishes 20 to N queues", 50'000, wide_fanout},
      {"busy-consumers", "Publishes 10 N to a queue with TTL 0 whose N consumers are full", 5000, busy_consumers},
  };
}

}  // namespace leveret::perf::scaling
