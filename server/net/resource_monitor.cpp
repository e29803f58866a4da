#include "server/net/resource_monitor.h"

#include <malloc.h>

#include "server/base/log.h"

namespace leveret {
namespace {

// This interval is short enough that a fast disk cannot use up the default margin between two checks.
constexpr Milliseconds check_interval{20};
// This interval is long enough that an alarm at the edge of its limit does not flood clients and the log.
constexpr Milliseconds check_interval_in_alarm{1000};

}  // namespace

ResourceMonitor::ResourceMonitor(Broker& broker, const Options& options) : broker_(broker), options_(options) {}

void ResourceMonitor::check_now() {
  std::uint64_t resident = usage_.resident_bytes();
  if (resident >= options_.memory_limit) {
    ::malloc_trim(0);
    resident = usage_.resident_bytes();
  }
  if (const bool low = resident >= options_.memory_limit; low != std::exchange(low_on_memory_, low)) {
    log::warning("memory alarm {}: {} bytes resident, and --memory-limit is {}", low ? "blocks publishers" : "is over",
                 resident, options_.memory_limit);
    broker_.gate().set_alarm(Alarm::memory, low);
  }

  const std::uint64_t free = usage_.free_disk_bytes();
  if (const bool low = free < options_.disk_free_limit; low != std::exchange(low_on_disk_, low)) {
    log::warning("disk alarm {}: {} bytes free, and --disk-free-limit is {}", low ? "blocks publishers" : "is over",
                 free, options_.disk_free_limit);
    broker_.gate().set_alarm(Alarm::disk_space, low);
  }

  const bool alarmed = low_on_memory_ || low_on_disk_;
  next_check_ = broker_.now() + (alarmed ? check_interval_in_alarm : check_interval);
  broker_.scheduler().timers().arm(recheck_, alarmed ? next_check_ : never);
}

}  // namespace leveret
