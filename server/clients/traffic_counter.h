#pragma once

#include <cstdint>

#include "server/base/traffic.h"
#include "server/broker/broker.h"

namespace leveret {

// Counts one channel's events for the channel and its virtual host, and for the queue if there is one.
class TrafficCounter {
 public:
  explicit TrafficCounter(VirtualHost& host) : host_(host), scheduler_(host.broker().scheduler()) {}

  [[nodiscard]] VirtualHost& host() const { return host_; }

  void count(Traffic::Event event, std::uint64_t times = 1) {
    own_.add(event, scheduler_.now(), times);
    host_.traffic().add(event, scheduler_.now(), times);
  }
  void count(Traffic::Event event, Queue& queue) {
    count(event);
    queue.statistics().traffic.add(event, scheduler_.now());
  }
  [[nodiscard]] Traffic::Readings readings() const { return own_.read(scheduler_.now()); }

 private:
  VirtualHost& host_;
  const Scheduler& scheduler_;
  Traffic own_;
};

}  // namespace leveret
