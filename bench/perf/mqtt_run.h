#pragma once

#include <atomic>

#include "bench/perf/run.h"

namespace leveret::perf {

// Does what run() describes, for an MQTT workload.
[[nodiscard]] Result run_mqtt(const Address& address, const Workload& workload, const std::atomic<bool>& interrupted);

}  // namespace leveret::perf
