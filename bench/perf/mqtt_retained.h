#pragma once

#include <deque>

#include "bench/perf/publisher.h"

namespace leveret::perf {

// Subscribes once publishing has ended, and requires the last message of each topic. Returns how many topics there are.
[[nodiscard]] std::size_t check_retained(const Address& address, const KeyNames& names, const Payload& payload,
                                         const std::deque<Publisher>& publishers);

// Deletes them, so that a later run finds the broker as this one did.
void clear_retained(const Address& address, const KeyNames& names, const std::deque<Publisher>& publishers);

}  // namespace leveret::perf
