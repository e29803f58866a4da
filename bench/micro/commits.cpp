#include <benchmark/benchmark.h>

#include "bench/micro/bench_broker.h"
#include "server/base/operation.h"

namespace leveret {
namespace {

// Updates to a durable x-lvc exchange, with a synced commit after each 3,200.
void last_value_fan_in(benchmark::State& state) {
  constexpr std::int64_t updates_per_commit = 3200;
  BenchBroker broker;
  Exchange& exchange = broker.host().add_exchange({.name = "x", .type = "x-lvc", .durable = true});
  std::vector<MessagePtr> updates;
  updates.reserve(static_cast<std::size_t>(state.range(0)));
  for (std::int64_t index = 0; index < state.range(0); ++index) {
    updates.push_back(BenchBroker::message(BenchBroker::key(index), 64));
  }
  std::size_t next = 0;
  while (state.KeepRunningBatch(updates_per_commit)) {
    for (std::int64_t count = 0; count < updates_per_commit; ++count) {
      broker.host().router().publish(exchange, updates[next++ % updates.size()]);
    }
    broker.commit();
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(last_value_fan_in)->ArgName("keys")->Arg(1)->Arg(10'000)->Arg(1'000'000)->UseRealTime();

// Each synced commit stores one batch of persistent messages and removes the one before.
void queue_commit(benchmark::State& state) {
  BenchBroker broker;
  Queue& queue = broker.host().add_queue({.name = "q", .durable = true}, nullptr);
  const MessagePtr message = BenchBroker::message("q", static_cast<std::size_t>(state.range(1)));
  while (state.KeepRunningBatch(state.range(0))) {
    Operation operation(queue.host().paging().scheduler);
    queue.purge();
    for (std::int64_t count = 0; count < state.range(0); ++count) broker.host().router().publish(queue, message);
    operation.end();
    broker.commit();
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(queue_commit)->ArgNames({"batch", "bytes"})->ArgsProduct({{1, 2000}, {100, 1024}})->UseRealTime();

}  // namespace
}  // namespace leveret
