#pragma once

#include <deque>

#include "bench/perf/mqtt_publisher.h"

namespace leveret::perf {

// Subscribes once publishing has ended, and requires the last message of each topic. Returns how many topics there are.
[[nodiscard]] std::size_t check_retained(const Address& address, const MqttNames& names, const Payload& payload,
                                         const std::deque<MqttPublisher>& publishers);

// Deletes them, so that a later run finds the broker as this one did.
void clear_retained(const Address& address, const MqttNames& names, const std::deque<MqttPublisher>& publishers);

}  // namespace leveret::perf
