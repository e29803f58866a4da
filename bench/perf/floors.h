#pragma once

#include "bench/perf/run.h"

// What the disk allows, with no broker or socket. Each appends to a file in TMPDIR.
namespace leveret::perf {

// The floor for `bindings` and `queues`: the two syncs that each of their rounds waits for.
[[nodiscard]] Result sync_twice(const Address&, const Workload& workload);
// The floor for one publisher of `lvc-fanin`: a sync for each window of keys and bodies. It counts messages.
[[nodiscard]] Result sync_each_window(const Address&, const Workload& workload);

}  // namespace leveret::perf
