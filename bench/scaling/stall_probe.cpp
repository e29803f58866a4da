#include "bench/scaling/stall_probe.h"

#include <fmt/core.h>
#include <fstream>

#include "bench/perf/payload.h"

namespace leveret::perf::scaling {
namespace {

struct SchedulerTimes {
  double running_ms;
  double runnable_ms;  // Spent waiting for a processor.
};

SchedulerTimes read_schedstat(const std::string& path) {
  std::uint64_t running_ns = 0;
  std::uint64_t runnable_ns = 0;
  std::ifstream(path) >> running_ns >> runnable_ns;
  return {static_cast<double>(running_ns) / 1e6, static_cast<double>(runnable_ns) / 1e6};
}

}  // namespace

StallProbe::StallProbe(const Address& address, pid_t broker, Stalls& longest)
    : link_(address),
      thread_([this, broker, &longest](const std::stop_token& stop) { measure(stop, broker, longest); }) {}

void StallProbe::measure(const std::stop_token& stop, pid_t broker, Stalls& longest) {
  const std::string broker_thread = fmt::format("/proc/{0}/task/{0}/schedstat", broker);
  const std::string own_thread = "/proc/thread-self/schedstat";
  bool is_connected = true;
  do {
    const double runnable_before = read_schedstat(own_thread).runnable_ms;
    const double running_before = read_schedstat(broker_thread).running_ms;
    const Clock::time_point start = Clock::now();
    try {
      link_.call<protocol::ExchangeDeclareOk>(protocol::ExchangeDeclare{.exchange = "amq.direct", .passive = true});
    } catch (const std::runtime_error&) {
      // The broker has ended, which the operation reports. The wait until then still counts.
      is_connected = false;
    }
    const std::chrono::duration<double, std::milli> wait = Clock::now() - start;
    const double running = read_schedstat(broker_thread).running_ms - running_before;
    // What the broker does while this thread waits for a processor is not a stall.
    const double runnable = read_schedstat(own_thread).runnable_ms - runnable_before;
    longest.wait_ms = std::max(longest.wait_ms, wait.count());
    longest.processor_ms = std::max(longest.processor_ms, running - runnable);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  } while (is_connected && !stop.stop_requested());
}

}  // namespace leveret::perf::scaling
