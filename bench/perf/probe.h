#pragma once

#include <atomic>
#include <future>

#include "bench/perf/histogram.h"
#include "bench/perf/link.h"

namespace leveret::perf {

// A bystander: makes one round trip at a time on a thread of its own, for as long as it lives.
class Probe {
 public:
  enum class Trip : std::uint8_t { to_delivery, to_synced_confirm };

  Probe(const Address& address, Trip trip);
  ~Probe() { running_ = false; }

  [[nodiscard]] Histogram finish() {
    running_ = false;
    return round_trips_.get();
  }

 private:
  [[nodiscard]] Histogram measure(const Address& address, bool synced) const;

  std::atomic<bool> running_ = true;
  std::future<Histogram> round_trips_;
};

}  // namespace leveret::perf
