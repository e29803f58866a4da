#include <fmt/format.h>

#include "bench/scaling/operation.h"

namespace leveret::perf::scaling {
namespace {

using namespace protocol;

void delete_exchange(Trial& trial) { trial.client().call<ExchangeDeleteOk>(ExchangeDelete{.exchange = "x"}); }
void delete_bound_queue(Trial& trial) { trial.client().call<QueueDeleteOk>(QueueDelete{.queue = "q"}); }

auto with_many_bindings(void (*act)(Trial&)) {
  return [=](Trial& trial) {
    trial.client().declare_exchange("x", "topic");
    trial.client().declare_queue("q");
    for (std::uint64_t index = 0; index < trial.size(); ++index) trial.client().bind("q", "x", numbered("k.", index));
    trial.measure([&] { act(trial); });
  };
}

void declare_queues(Trial& trial) {
  trial.measure([&] { trial.client().declare_bound_queues(trial.size(), "amq.fanout"); });
}

void close_exclusive_queues(Trial& trial) {
  Client owner(trial.address());
  for (std::uint64_t index = 0; index < trial.size(); ++index) {
    owner.send(QueueDeclare{.queue = numbered("q", index), .exclusive = true, .no_wait = true});
    owner.bind(numbered("q", index), "amq.topic", numbered("k.", index));
  }
  owner.finish();
  trial.measure([&] { owner.close(); });
}

void add_consumers(Trial& trial, Client& worker) {
  worker.declare_queue("q");
  for (std::uint64_t index = 0; index < trial.size(); ++index) worker.consume("q");
  worker.finish();
}

void close_consumers(Trial& trial) {
  Client worker(trial.address());
  add_consumers(trial, worker);
  trial.measure([&] { worker.close(); });
}

void delete_consumed_queue(Trial& trial) {
  Client worker(trial.address());
  add_consumers(trial, worker);
  trial.measure([&] { delete_bound_queue(trial); });
}

// The first two rounds fill what has a budget. Memory at rest should not rise after them.
void reply_queue_churn(Trial& trial) {
  constexpr int rounds = 5;
  Client& client = trial.client();
  std::vector<double> resident_mb;
  std::uint64_t serial = 0;
  for (int round = 0; round < rounds; ++round) {
    trial.measure([&] {
      for (const std::uint64_t end = serial + trial.size(); serial < end; ++serial) {
        const std::string name = numbered("reply-", serial);
        client.send(QueueDeclare{.queue = name, .durable = serial % 10 == 0, .no_wait = true});
        client.bind(name, "amq.topic", name);
        client.publish("", name);
        client.send(QueueDelete{.queue = name, .no_wait = true});
      }
    });
    resident_mb.push_back(trial.resident_mb_at_rest());
  }
  trial.note(fmt::format("MB at rest: {:.1f}", fmt::join(resident_mb, " ")));
  trial.bound_mb("creep", resident_mb.back() - resident_mb[1], 1);
}

}  // namespace

std::vector<Operation> topology_operations() {
  return {
      {"declare-queues", "Declares and binds N queues without waiting", 50'000, declare_queues},
      {"delete-bound-exchange", "Deletes an exchange with N bindings", 100'000, with_many_bindings(delete_exchange)},
      {"delete-bound-queue", "Deletes a queue with N bindings", 100'000, with_many_bindings(delete_bound_queue)},
      {"delete-consumed-queue", "Deletes a queue with N consumers", 50'000, delete_consumed_queue},
      {"close-exclusive-queues", "Closes a connection with N exclusive queues", 50'000, close_exclusive_queues},
      {"close-consumers", "Closes a connection with N consumers", 50'000, close_consumers},
      {"reply-queue-churn", "Declares, uses and deletes N queues, five times over", 100'000, reply_queue_churn},
  };
}

}  // namespace leveret::perf::scaling
