#include <benchmark/benchmark.h>

#include "bench/micro/bench_broker.h"

namespace leveret {
namespace {

protocol::Table symbol_table(std::int64_t index) {
  return protocol::Table::build([&](protocol::FieldWriter& out) { out.name("symbol").integer(index); });
}

// One binding matches each message, but for fanout, where all do.
void match(benchmark::State& state, const std::string& type) {
  BenchBroker broker;
  Exchange& exchange = broker.host().add_exchange({.name = "x", .type = type});
  Queue& queue = broker.host().add_queue({.name = "q"}, nullptr);
  std::vector<MessagePtr> messages;
  for (std::int64_t index = 0; index < state.range(0); ++index) {
    const std::string key = BenchBroker::key(index);
    const std::string pattern = type == "topic" ? fmt::format("*.{}.#", index) : key;
    VirtualHost::bind(exchange, queue, pattern, symbol_table(index).view());
    messages.push_back(BenchBroker::message(key, 64, symbol_table(index).view()));
  }
  Arrival arrival;
  while (state.KeepRunningBatch(state.range(0))) {
    for (const MessagePtr& message : messages) {
      const std::string_view key = message->routing_key();
      arrival.message = message;
      arrival.keys = {&key, 1};
      arrival.matches.clear();
      exchange.type().on_arrival(arrival);
    }
    if (arrival.matches.empty()) state.SkipWithError("nothing matched");
  }
}
BENCHMARK_CAPTURE(match, direct, "direct")->ArgName("bindings")->Arg(10)->Arg(1000);
BENCHMARK_CAPTURE(match, fanout, "fanout")->ArgName("bindings")->Arg(10)->Arg(1000);
BENCHMARK_CAPTURE(match, topic, "topic")->ArgName("bindings")->Arg(10)->Arg(1000);
BENCHMARK_CAPTURE(match, headers, "headers")->ArgName("bindings")->Arg(10)->Arg(1000);
BENCHMARK_CAPTURE(match, lvc, "x-lvc")->ArgName("bindings")->Arg(10)->Arg(1000);

}  // namespace
}  // namespace leveret
