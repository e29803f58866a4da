#pragma once

#include "bench/perf/arrivals.h"
#include "bench/perf/histogram.h"
#include "bench/perf/mqtt_link.h"
#include "bench/perf/mqtt_names.h"
#include "bench/perf/payload.h"
#include "bench/perf/workload.h"

namespace leveret::perf {

// Subscribes to a run's topics, and requires every message of every publisher, once, whole and in order.
class MqttSubscriber {
 public:
  MqttSubscriber(const Address& address, const Workload& workload, const MqttNames& names, const Payload& payload,
                 Histogram& delivery_times)
      : link_(address, names.client("sub")),
        payload_(payload),
        delivery_times_(delivery_times),
        qos_(workload.qos),
        arrivals_(workload.publishers) {
    link_.subscribe(workload.keys == 1 ? names.topic(0) : names.every_topic(), qos_);
  }

  [[nodiscard]] MqttLink& link() { return link_; }
  [[nodiscard]] const Arrivals& arrivals() const { return arrivals_; }

  [[gnu::flatten]] void take_events(Clock::time_point now) {
    now_ = now;
    link_.take_events(*this);
  }

  void on_message(const MqttMessage& message) {
    if (message.qos != qos_) throw std::runtime_error("a message came at another QoS");
    const Stamp stamp = payload_.check(message.payload);
    arrivals_.add(stamp);
    if (qos_ > 0) link_.acknowledge(message.packet_id);
    delivery_times_.record(now_ - stamp.sent);
  }

 private:
  MqttLink link_;
  const Payload& payload_;
  Histogram& delivery_times_;
  unsigned qos_;
  Arrivals arrivals_;
  Clock::time_point now_;
};

}  // namespace leveret::perf
