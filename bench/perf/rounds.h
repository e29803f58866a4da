#pragma once

#include <vector>

#include "bench/perf/run.h"

namespace leveret::perf {

// A load that does one thing at a time, and waits for each to be done.
struct Rounds {
  const char* name;
  const char* description;
  Result (*run)(const Address& address, const Workload& workload);
};

[[nodiscard]] std::vector<Rounds> round_loads();

}  // namespace leveret::perf
