#pragma once

#include <cstdint>
#include <string>

#include "bench/perf/arrivals.h"
#include "bench/perf/histogram.h"
#include "bench/perf/link.h"
#include "bench/perf/payload.h"
#include "bench/perf/workload.h"

namespace leveret::perf {

// Consumes one queue, and requires every message of every publisher, once, whole and in order.
class Subscriber {
 public:
  Subscriber(const Address& address, const Workload& workload, const std::string& queue, const Payload& payload,
             Histogram& delivery_times)
      : link_(address),
        payload_(payload),
        delivery_times_(delivery_times),
        acknowledges_(workload.prefetch > 0),
        acknowledges_each_(acknowledges_ && workload.acknowledges_each),
        arrivals_(workload.publishers) {
    if (acknowledges_) link_.call<protocol::BasicQosOk>(protocol::BasicQos{.prefetch_count = workload.prefetch});
    link_.call<protocol::BasicConsumeOk>(
        protocol::BasicConsume{.queue = queue, .consumer_tag = "perf", .no_ack = !acknowledges_});
  }

  [[nodiscard]] Link& link() { return link_; }
  // Includes the lost ones, since they are no longer in flight.
  [[nodiscard]] std::uint64_t received() const { return arrivals_.received(); }
  [[nodiscard]] std::uint64_t lost() const { return arrivals_.lost(); }

  // Acknowledges all that one read brought with one frame.
  [[gnu::flatten]] void take_events(Clock::time_point now) {
    now_ = now;
    link_.take_events(*this);
    if (acknowledges_ && last_tag_ != 0) link_.send(protocol::BasicAck{std::exchange(last_tag_, 0), true});
  }

  void on_delivery(std::uint64_t tag, std::string_view body) {
    const Stamp stamp = payload_.check(body);
    arrivals_.add(stamp);
    if (acknowledges_each_) {
      link_.send(protocol::BasicAck{tag, false});
    } else {
      last_tag_ = tag;
    }
    delivery_times_.record(now_ - stamp.sent);
  }
  static void on_confirm(std::uint64_t, bool) { throw std::runtime_error("a consumer got a confirm"); }

 private:
  Link link_;
  const Payload& payload_;
  Histogram& delivery_times_;
  bool acknowledges_;
  bool acknowledges_each_;
  Arrivals arrivals_;
  std::uint64_t last_tag_ = 0;
  Clock::time_point now_;
};

}  // namespace leveret::perf
