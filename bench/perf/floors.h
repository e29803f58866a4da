#pragma once

#include "bench/perf/run.h"

namespace leveret::perf {

// What the machine takes with no broker at all.

// The floor for `latency`: as many bytes, over as many sockets, through a thread that only copies them.
[[nodiscard]] Result relay(const Address&, const Workload& workload);
// The floor for `bindings` and `queues`: the two syncs that each of their rounds waits for, with no broker or socket.
[[nodiscard]] Result sync_twice(const Address&, const Workload& workload);

}  // namespace leveret::perf
