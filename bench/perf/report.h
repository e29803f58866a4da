#pragma once

#include "bench/perf/run.h"

namespace leveret::perf {

void print_json(const Workload& workload, const Result& result);
void print_text(const Workload& workload, const Result& result);

// Runs the workload with 1 to 1,000 publishers and 1 to a million keys, and prints a Markdown table of rates, or a line
// of JSON for each run.
void sweep(const Address& address, Workload workload, bool json, const std::atomic<bool>& interrupted);

}  // namespace leveret::perf
