#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "bench/scaling/trial.h"

namespace leveret::perf::scaling {

// Ten times the size must be no more than ten times the work that the client asks for.
struct Operation {
  const char* name;
  const char* description;  // N stands for the size.
  std::uint64_t size;       // The larger of the two.
  // Sets up, and passes the act to Trial::measure(). Throws if the broker's result is wrong.
  std::function<void(Trial&)> run;
};

[[nodiscard]] std::vector<Operation> routing_operations();
[[nodiscard]] std::vector<Operation> settling_operations();
[[nodiscard]] std::vector<Operation> backlog_operations();
[[nodiscard]] std::vector<Operation> cache_operations();
[[nodiscard]] std::vector<Operation> topology_operations();
[[nodiscard]] std::vector<Operation> management_operations();

}  // namespace leveret::perf::scaling
