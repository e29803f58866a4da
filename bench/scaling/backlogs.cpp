#include <boost/json/parse.hpp>
#include <fmt/core.h>

#include "bench/scaling/operation.h"

namespace leveret::perf::scaling {
namespace {

using namespace protocol;

// Each of these leaves as many messages as the trial's size in the queue "q".
using Filler = void (*)(Trial&);

void plain(Trial& trial) {
  trial.client().declare_queue("q");
  trial.client().fill("q", trial.size());
}

void conflating(Trial& trial) {
  trial.client().declare_queue("q", {{"x-conflate", true}});
  trial.client().bind("q", "amq.fanout", "");
  trial.client().publish_keys("amq.fanout", trial.size());
}

void deduplicating(Trial& trial) {
  trial.client().declare_queue("q", {{"x-message-deduplication", true}});
  for (std::uint64_t index = 0; index < trial.size(); ++index)
    trial.client().publish("", "q", "message", {{"x-deduplication-header", index}});
}

void streaming(Trial& trial) {
  trial.client().declare_queue("q", {{"x-queue-type", "stream"}});
  trial.client().fill("q", trial.size());
}

void retrying(Trial& trial) {
  Client worker(trial.address());
  worker.declare_queue("q", {{"x-delayed-retry-type", "all"}, {"x-delayed-retry-min", 3'600'000}});
  worker.consume("q");
  worker.fill("q", trial.size());
  worker.await_deliveries(trial.size());
  worker.send(BasicNack{.multiple = true, .requeue = true});
  worker.finish();
}

// This one leaves them in the exchange "x".
void delaying(Trial& trial) {
  trial.client().declare_exchange("x", "x-delayed-message", {{"x-delayed-type", "direct"}});
  for (std::uint64_t index = 0; index < trial.size(); ++index)
    trial.client().publish("x", "k", "message", {{"x-delay", 3'600'000}});
}

auto purge(Filler fill) {
  return [=](Trial& trial) {
    fill(trial);
    trial.measure([&] { trial.client().call<QueuePurgeOk>(QueuePurge{.queue = "q"}); });
    require_count("messages were left", trial.client().ready("q"), 0);
  };
}

auto delete_at(const char* path, Filler fill) {
  return [=](Trial& trial) {
    fill(trial);
    trial.measure([&] { trial.api("DELETE", path); });
  };
}

auto delete_queue(Filler fill) { return delete_at("/queues/%2F/q", fill); }

auto peek(Filler fill, const char* path = "/queues/%2F/q/peek") {
  return [=](Trial& trial) {
    fill(trial);
    std::string answer;
    trial.measure([&] { answer = trial.api("GET", fmt::format("{}?count={}", path, trial.size())); });
    require_count("messages were shown", boost::json::parse(answer).as_array().size(), trial.size());
  };
}

// Moves the messages after the first half, so that the head of the queue stays.
auto move_half(Filler fill) {
  return [=](Trial& trial) {
    fill(trial);
    trial.client().declare_queue("to");
    const std::string request = fmt::format(R"({{"destination": "to", "offset": {}}})", trial.size() / 2);
    trial.measure([&] { trial.api("POST", "/queues/%2F/q/move", request); });
    require_count("messages were moved", trial.client().ready("to"), trial.size() - trial.size() / 2);
  };
}

auto http_get(const char* mode, bool requeues) {
  return [=](Trial& trial) {
    plain(trial);
    const std::string request = fmt::format(R"({{"ackmode": "{}", "count": {}}})", mode, trial.size());
    trial.measure([&] {
      trial.api("POST", "/queues/%2F/q/get", request);
      trial.client().await_ready("q", requeues ? trial.size() : 0);
    });
  };
}

// One matching message follows the rest, so that its delivery shows the end of the search.
void filter_stream(Trial& trial) {
  Client& client = trial.client();
  streaming(trial);
  client.publish("", "q", "message", {{"x-stream-filter-value", "wanted"}});
  client.call<BasicQosOk>(BasicQos{.prefetch_count = 10});
  trial.measure([&] {
    client.consume("q", {{"x-stream-offset", "first"}, {"x-stream-filter", "wanted"}});
    client.await_deliveries(1);
  });
  require_count("messages were delivered", client.delivered(), 1);
}

auto shorten(Filler fill) {
  return [=](Trial& trial) {
    fill(trial);
    trial.measure([&] {
      trial.api("PUT", "/policies/%2F/p", R"({"pattern": "^q$", "definition": {"max-length": 1}})");
      trial.client().await_ready("q", 1);
    });
  };
}

void http_publish(Trial& trial) {
  trial.client().declare_queue("q");
  const std::string request =
      fmt::format(R"({{"routing_key": "q", "properties": {{}}, "payload_encoding": "base64", "payload": "{}"}})",
                  std::string((trial.size() + 2) / 3 * 4, 'A'));
  trial.measure([&] { trial.api("POST", "/exchanges/%2F/amq.default/publish", request); });
  require_count("messages were routed", trial.client().ready("q"), 1);
}

void large_publish(Trial& trial) {
  trial.client().declare_queue("q");
  const std::string body(trial.size(), 'x');
  trial.measure([&] { trial.client().publish("", "q", body); });
}

void large_dead_letter(Trial& trial) {
  Client& client = trial.client();
  client.declare_queue("dead");
  client.declare_queue("q", with_dead_letters("dead"));
  client.consume("q");
  client.publish("", "q", std::string(trial.size(), 'x'));
  client.await_deliveries(1);
  trial.measure([&] {
    client.send(BasicReject{1, false});
    client.await_ready("dead", 1);
  });
}

void large_read(Trial& trial) {
  trial.client().declare_queue("q");
  trial.client().publish("", "q", std::string(trial.size(), 'x'));
  trial.measure([&] {
    trial.client().consume("q");
    trial.client().await_deliveries(1);
  });
}

}  // namespace

std::vector<Operation> backlog_operations() {
  return {
      {"purge-plain", "Purges a queue of N", 1'000'000, purge(plain)},
      {"purge-conflating", "Purges a conflating queue of N", 500'000, purge(conflating)},
      {"purge-deduplicating", "Purges a deduplicating queue of N", 500'000, purge(deduplicating)},
      {"purge-retries", "Purges a queue of N waiting retries", 500'000, purge(retrying)},
      {"discard-retries", "Discards N waiting retries", 500'000, delete_at("/queues/%2F/q/delayed", retrying)},
      {"discard-delayed", "Discards N delayed messages", 500'000, delete_at("/exchanges/%2F/x/delayed", delaying)},
      {"delete-plain", "Deletes a queue of N", 1'000'000, delete_queue(plain)},
      {"delete-conflating", "Deletes a conflating queue of N", 500'000, delete_queue(conflating)},
      {"delete-deduplicating", "Deletes a deduplicating queue of N", 500'000, delete_queue(deduplicating)},
      {"delete-retries", "Deletes a queue of N waiting retries", 500'000, delete_queue(retrying)},
      {"delete-stream", "Deletes a stream of N", 5'000'000, delete_queue(streaming)},
      {"filter-stream", "Reads a stream with a filter that skips N", 5'000'000, filter_stream},
      {"shorten-plain", "Gives a queue of N a length limit of 1", 500'000, shorten(plain)},
      {"shorten-conflating", "The same for a conflating queue", 500'000, shorten(conflating)},
      {"peek-plain", "Peeks at all of a queue of N", 100'000, peek(plain)},
      {"peek-conflating", "Peeks at all of a conflating queue of N", 100'000, peek(conflating)},
      {"peek-retries", "Peeks at N waiting retries", 100'000, peek(retrying, "/queues/%2F/q/delayed")},
      {"peek-delayed", "Peeks at N delayed messages", 100'000, peek(delaying, "/exchanges/%2F/x/delayed")},
      {"move-plain", "Moves the second half of a queue of N", 200'000, move_half(plain)},
      {"move-conflating", "Moves the second half of a conflating queue of N", 100'000, move_half(conflating)},
      {"http-get-ack", "Gets N over HTTP, and acknowledges them", 200'000, http_get("ack_requeue_false", false)},
      {"http-get-requeue", "Gets N over HTTP, and requeues them", 200'000, http_get("ack_requeue_true", true)},
      {"http-publish", "Publishes N bytes over HTTP, in base64", 48'000'000, http_publish},
      {"large-publish", "Publishes N bytes", 128U << 20U, large_publish},
      {"large-dead-letter", "Rejects a message of N bytes into a dead-letter queue", 128U << 20U, large_dead_letter},
      {"large-read", "Consumes a waiting message of N bytes", 128U << 20U, large_read},
  };
}

}  // namespace leveret::perf::scaling
