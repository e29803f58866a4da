#pragma once

#include <thread>

#include "bench/perf/link.h"

namespace leveret::perf::scaling {

struct Stalls {
  double wait_ms = 0;  // The longest round trip.
  // The most processor time that the broker thread used during one. Other programs' load does not lengthen it.
  double processor_ms = 0;
};

// A bystander that makes a passive declaration each millisecond, on a thread of its own, for as long as it lives.
class StallProbe {
 public:
  // Raises `longest`, which nothing else may touch meanwhile.
  StallProbe(const Address& address, pid_t broker, Stalls& longest);

 private:
  void measure(const std::stop_token& stop, pid_t broker, Stalls& longest);

  Link link_;
  std::jthread thread_;
};

}  // namespace leveret::perf::scaling
