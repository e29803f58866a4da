#include "bench/perf/rounds.h"

#include "bench/perf/floors.h"
#include "bench/perf/payload.h"
#include "bench/perf/stage.h"

namespace leveret::perf {
namespace {

using namespace protocol;

Result bind_and_unbind(const Address& address, const Workload& workload) {
  const Stage stage(address, {});
  Link link(address);
  const std::string queue = workload.persistent
                                ? stage.queues().front()
                                : std::string(link.call<QueueDeclareOk>(QueueDeclare{.exclusive = true}).queue);
  Result result = repeat(workload, link.broker_name(), [&](std::uint64_t round) {
    const std::string key = std::to_string(round);
    link.call<QueueBindOk>(QueueBind{.queue = queue, .exchange = stage.exchange(), .routing_key = key});
    link.call<QueueUnbindOk>(QueueUnbind{.queue = queue, .exchange = stage.exchange(), .routing_key = key});
  });
  link.close();
  return result;
}

Result declare_and_delete(const Address& address, const Workload& workload) {
  Link link(address);
  Result result = repeat(workload, link.broker_name(), [&](std::uint64_t) {
    const std::string queue(
        link.call<QueueDeclareOk>(QueueDeclare{.durable = workload.persistent, .exclusive = !workload.persistent})
            .queue);
    link.call<QueueDeleteOk>(QueueDelete{.queue = queue});
  });
  link.close();
  return result;
}

Result connect_and_close(const Address& address, const Workload& workload) {
  Link first(address);
  first.close();
  return repeat(workload, first.broker_name(), [&](std::uint64_t) { Link(address).close(); });
}

}  // namespace

Result repeat(const Workload& workload, const std::string& broker,
              const std::function<void(std::uint64_t round)>& work) {
  Result result{.broker = broker};
  const Stopwatch stopwatch(workload.broker_process);
  const auto end = Clock::now() + std::chrono::duration<double>(workload.seconds);
  for (Clock::time_point now = Clock::now(); now < end;) {
    work(result.completed++);
    const Clock::time_point began = std::exchange(now, Clock::now());
    result.latency.record(now - began);
  }
  result.times = stopwatch.elapsed();
  return result;
}

std::vector<Rounds> round_loads() {
  return {
      {"bindings", "Binds a queue and unbinds it", bind_and_unbind},
      {"queues", "Declares a queue and deletes it", declare_and_delete},
      {"connections", "Opens a connection and a channel, and closes them", connect_and_close},
      {"relay", "Sends bytes through a thread that only copies them; needs no broker", relay},
      {"syncs", "Appends to a temporary file and syncs it, twice; needs no broker", sync_twice},
  };
}

}  // namespace leveret::perf
