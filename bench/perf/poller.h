#pragma once

#include <poll.h>
#include <vector>

#include "bench/perf/payload.h"
#include "bench/perf/transport.h"

namespace leveret::perf {

// Serves the sockets of all a run's clients from one thread.
class Poller {
 public:
  // `for_each_client(visit)` goes through clients that have link() and take_events(now), always in one order.
  // Returns how many of them were read.
  std::size_t exchange_bytes(bool has_more_to_publish, const auto& for_each_client) {
    constexpr int longest_wait_ms = 100;
    events_.clear();
    for_each_client([&](auto& client) {
      Transport& link = client.link();
      events_.push_back({link.descriptor(), static_cast<short>(link.output().empty() ? POLLIN : POLLIN | POLLOUT), 0});
    });
    if (::poll(events_.data(), events_.size(), has_more_to_publish ? 0 : longest_wait_ms) <= 0) return 0;
    std::size_t reads = 0;
    auto event = events_.begin();
    for_each_client([&](auto& client) {
      const short happened = (event++)->revents;
      if ((happened & ~POLLOUT) != 0) {
        ++reads;
        client.link().read();
        client.take_events(Clock::now());
      }
      if (happened != 0) client.link().write();
    });
    return reads;
  }

 private:
  std::vector<pollfd> events_;
};

}  // namespace leveret::perf
