#pragma once

#include <cstdint>

#include "server/base/traffic.h"
#include "server/broker/broker.h"

namespace leveret {

// Counts one channel's events for the channel and its virtual host, and for the queue if there is one.
class TrafficCounter {
 public:
  explicit TrafficCounter(VirtualHost& host) : host_(host), scheduler_(host.broker().scheduler()) {}
  // Also counts for a protocol. `protocol` is a literal.
  TrafficCounter(VirtualHost& host, std::string_view protocol) : TrafficCounter(host) {
    of_protocol_ = &host.broker().statistics().traffic_by_protocol[protocol];
  }

  [[nodiscard]] VirtualHost& host() const { return host_; }

  void count(Traffic::Event event, std::uint64_t times = 1) {
    own_.add(event, scheduler_.now(), times);
    host_.traffic().add(event, scheduler_.now(), times);
    if (of_protocol_ != nullptr) (*of_protocol_)[event] += times;
  }
  void count(Traffic::Event event, Queue& queue, std::uint64_t times = 1) {
    count(event, times);
    queue.statistics().traffic.add(event, scheduler_.now(), times);
  }
  [[nodiscard]] Traffic::Readings readings() const { return own_.read(scheduler_.now()); }

 private:
  VirtualHost& host_;
  const Scheduler& scheduler_;
  Traffic::Totals* of_protocol_ = nullptr;
  Traffic own_;
};

}  // namespace leveret
