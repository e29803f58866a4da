#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "bench/scenarios/own_broker.h"

namespace leveret::perf {

using Figures = std::vector<std::pair<std::string, double>>;

struct Scale {
  std::uint64_t count = 0;
  double seconds = 0;
};

// A measurement of Leveret itself: its memory, disk space, start-up time or fairness. Throws if a message is lost.
struct Scenario {
  const char* name;
  const char* description;
  Figures (*run)(OwnBroker& broker, const Scale& scale);
  Scale scale;
  bool needs_mqtt = false;
};

[[nodiscard]] std::vector<Scenario> memory_scenarios();
[[nodiscard]] std::vector<Scenario> idle_client_scenarios();
[[nodiscard]] std::vector<Scenario> fairness_scenarios();
[[nodiscard]] std::vector<Scenario> isolation_scenarios();
[[nodiscard]] std::vector<Scenario> replay_scenarios();

}  // namespace leveret::perf
