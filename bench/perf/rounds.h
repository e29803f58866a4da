#pragma once

#include <functional>
#include <vector>

#include "bench/perf/run.h"

namespace leveret::perf {

// A load that does one thing at a time on each of its connections, and waits for each to be done.
struct Rounds {
  Workload workload;
  Result (*run)(const Address& address, const Workload& workload);
  bool uses_queues = false;  // Then it can have many connections, and its queues can be exclusive.
};

[[nodiscard]] std::vector<Rounds> round_loads();
// Does `work` over and over for the workload's time, and times each round.
[[nodiscard]] Result repeat(const Workload& workload, const std::string& broker, const std::function<void()>& work);

}  // namespace leveret::perf
