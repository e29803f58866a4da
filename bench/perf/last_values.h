#pragma once

#include <deque>
#include <string>

#include "bench/perf/publisher.h"

namespace leveret::perf {

// Binds a new queue to every key that was published to, and requires of each one value: the last that its publisher
// sent for that key. Returns how many keys that was.
std::size_t check_last_values(const Address& address, const std::string& exchange, const KeyNames& names,
                              const Payload& payload, const std::deque<Publisher>& publishers);

// Requires of each publisher's first key its last `depth` updates, oldest first. Returns how many updates that was.
std::size_t check_histories(const Address& address, const std::string& exchange, const Payload& payload,
                            const std::deque<Publisher>& publishers, std::uint32_t depth);

}  // namespace leveret::perf
