#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bench/perf/key_names.h"
#include "bench/perf/workload.h"

namespace leveret::perf {

// Returns what a subscriber subscribes to on a server with no exchanges, to get what its AMQP bindings would give it.
// `wildcard` matches the rest of a key.
[[nodiscard]] inline std::vector<std::string> subscriptions(const Workload& workload, const KeyNames& names,
                                                            std::size_t subscriber, std::string_view wildcard) {
  if (workload.groups > 0) return {names.group_pattern(subscriber % workload.groups, wildcard)};
  if (workload.exchange_type != "topic") return {workload.keys == 1 ? names.name(0) : names.every_key(wildcard)};
  std::vector<std::string> patterns(workload.keys);
  for (std::size_t key = 0; key < workload.keys; ++key) patterns[key] = names.key_pattern(key, wildcard);
  return patterns;
}

}  // namespace leveret::perf
