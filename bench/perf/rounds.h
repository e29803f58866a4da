#pragma once

#include <functional>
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
// Does `work` over and over for the workload's time, and times each round.
[[nodiscard]] Result repeat(const Workload& workload, const std::string& broker,
                            const std::function<void(std::uint64_t round)>& work);

}  // namespace leveret::perf
