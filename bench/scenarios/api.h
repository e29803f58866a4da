#pragma once

#include <string>

#include "bench/scenarios/own_broker.h"

namespace leveret::perf {

// Makes one request of the broker's HTTP API, and returns the body of the answer. `path` is under /api.
// Throws Refusal if the answer is an error.
std::string call_api(const OwnBroker& broker, const char* method, std::string_view path, std::string_view body = {});

}  // namespace leveret::perf
