#pragma once

#include "server/broker/broker.h"
#include "server/config/options.h"
#include "server/net/resource_usage.h"

namespace leveret {

// Raises and clears the memory and disk space alarms.
class ResourceMonitor {
 public:
  ResourceMonitor(Broker& broker, const Options& options);

  // Called as work arrives, so that an idle broker need not wake. Does nothing if the last check was recent.
  void check() {
    if (broker_.now() >= next_check_) check_now();
  }

 private:
  void check_now();

  Broker& broker_;
  const Options& options_;
  ResourceUsage usage_{options_.data_directory};
  bool low_on_memory_ = false;
  bool low_on_disk_ = false;
  TimePoint next_check_;
  CallbackTimer recheck_{[this] { check_now(); }};
};

}  // namespace leveret
