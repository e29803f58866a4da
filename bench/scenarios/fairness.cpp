#include <future>

#include "bench/perf/run.h"
#include "bench/scenarios/scenario.h"
#include "bench/scenarios/traffic.h"

namespace leveret::perf {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

// Round trips, one at a time, for as long as `running`: from publish to delivery, or to the confirm after its sync.
Histogram probe(const Address& address, bool synced, const std::atomic<bool>& running) {
  const Batch batch{.queue = synced ? "synced-probe" : "probe", .persistent = synced};
  Link link(address);
  declare_queue(link, batch.queue);
  if (synced) {
    link.call<ConfirmSelectOk>(ConfirmSelect{});
  } else {
    link.call<BasicConsumeOk>(BasicConsume{.queue = batch.queue, .no_ack = true});
  }
  Histogram round_trips;
  Counter counter;
  for (std::uint64_t sent = 1; running; ++sent) {
    const Clock::time_point start = Clock::now();
    append_publish(link, batch, "probe");
    for (; counter.confirmed + counter.delivered < sent; link.take_events(counter)) link.wait();
    round_trips.record(Clock::now() - start);
    std::this_thread::sleep_for(1ms);
  }
  return round_trips;
}

Figures probe_during(const OwnBroker& broker, const std::function<void()>& disturbance) {
  std::atomic<bool> running = true;
  auto delivered = std::async(std::launch::async, probe, broker.address(), false, std::cref(running));
  auto synced = std::async(std::launch::async, probe, broker.address(), true, std::cref(running));
  // Deferred, so that the probes are stopped before any failure is thrown.
  auto disturbed = std::async(std::launch::deferred, disturbance);
  const Clock::time_point start = Clock::now();
  disturbed.wait();
  running = false;
  disturbed.get();
  Figures figures{{"seconds", std::chrono::duration<double>(Clock::now() - start).count()}};
  for (const auto& [name, times] :
       {std::pair("delivery", delivered.get()), std::pair("synced_confirm", synced.get())}) {
    figures.emplace_back(fmt::format("{}_ms_p99", name), times.microseconds_at(0.99) / 1000);
    figures.emplace_back(fmt::format("{}_ms_max", name), times.microseconds_at(1) / 1000);
  }
  return figures;
}

Figures beside_flood(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  declare_queue(link, "q");
  return probe_during(broker, [&] { publish_batch(broker.address(), {"q", scale.count}); });
}

Figures beside_purge(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  declare_queue(link, "q");
  publish_batch(broker.address(), {"q", scale.count});
  return probe_during(broker, [&] {
    std::this_thread::sleep_for(20ms);
    link.call<QueuePurgeOk>(QueuePurge{.queue = "q"});
    std::this_thread::sleep_for(std::chrono::duration<double>(scale.seconds));
  });
}

Figures beside_expiry(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  declare_queue(link, "due");
  declare_queue(link, "waiting", dead_letters_to("due"));
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(std::llround(scale.seconds * 1000));
  publish_batch(broker.address(), {.queue = "waiting", .count = scale.count, .expiration = [&](Clock::time_point now) {
                                     return std::max(1ms, std::chrono::ceil<std::chrono::milliseconds>(deadline - now));
                                   }});
  if (Clock::now() > deadline) throw std::runtime_error("publishing took longer than --seconds");
  std::this_thread::sleep_until(deadline);
  return probe_during(broker, [&] {
    do {
      std::this_thread::sleep_for(20ms);
    } while (message_count(link, "due") < scale.count);
  });
}

}  // namespace

std::vector<Scenario> fairness_scenarios() {
  return {
      {"beside-flood", "Round trips while another client floods a queue", beside_flood, {10'000'000}},
      {"beside-purge", "Round trips from just before a purge until --seconds after it", beside_purge, {10'000'000, 3}},
      {"beside-expiry",
       "Round trips while messages all expire at once, after --seconds",
       beside_expiry,
       {2'000'000, 10}},
  };
}

}  // namespace leveret::perf
