
#include "bench/perf/probe.h"
#include "bench/perf/traffic.h"
#include "bench/scenarios/scenario.h"

namespace leveret::perf {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

Figures probe_during(const OwnBroker& broker, const std::function<void()>& disturbance) {
  Probe delivered(broker.address(), Probe::Trip::to_delivery);
  Probe synced(broker.address(), Probe::Trip::to_synced_confirm);
  const Clock::time_point start = Clock::now();
  disturbance();

  Figures figures{{"seconds", std::chrono::duration<double>(Clock::now() - start).count()}};
  for (const auto& [name, times] :
       {std::pair("delivery", delivered.finish()), std::pair("synced_confirm", synced.finish())}) {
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
