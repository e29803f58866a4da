#pragma once

#include <atomic>
#include <deque>
#include <string>

#include "bench/perf/publisher.h"

// Both steps require of the stream each publisher's messages, once, whole and in order.
namespace leveret::perf {

// Reads the stream from its first message to its last. Returns how many there were.
std::uint64_t check_stream(const Address& address, const Workload& workload, const std::string& stream,
                           const Payload& payload, const std::deque<Publisher>& publishers);

// Reads the stream from its first message for the workload's time, and starts again whenever it reaches the last.
// Returns the number of deliveries.
std::uint64_t reread_stream(const Address& address, const Workload& workload, const std::string& stream,
                            const Payload& payload, const std::deque<Publisher>& publishers,
                            const std::atomic<bool>& interrupted);

}  // namespace leveret::perf
