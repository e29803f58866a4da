#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "bench/scenarios/own_broker.h"

// Finds work whose cost grows faster than its size, or that holds up other clients.
namespace leveret::perf::scaling {

struct Options {
  std::vector<std::string> names;  // Shell patterns. None means every operation.
  double factor = 1;
  double limit_seconds = 10;
  double rest_seconds = 3;

  [[nodiscard]] std::uint64_t scaled(std::uint64_t count) const {
    return std::max<std::uint64_t>(1, static_cast<std::uint64_t>(static_cast<double>(count) * factor));
  }
};

[[nodiscard]] std::string describe_operations();

// Prints a row for each operation. Returns the exit status: 1 if an operation failed, otherwise 2 if one is over a
// bound, otherwise 0.
[[nodiscard]] int run(const BrokerCommand& command, const Options& options, bool json);

}  // namespace leveret::perf::scaling
