#pragma once

#include <cstdint>
#include <vector>

#include "bench/perf/histogram.h"
#include "bench/perf/key_share.h"
#include "bench/perf/mqtt_link.h"
#include "bench/perf/mqtt_names.h"
#include "bench/perf/payload.h"
#include "bench/perf/workload.h"

namespace leveret::perf {

// Publishes numbered messages, going round its share of the topics. It requires PUBACKs in order, as the protocol does.
class MqttPublisher {
 public:
  MqttPublisher(const Address& address, const Workload& workload, const MqttNames& names, const Payload& payload,
                std::size_t index, Histogram& acknowledgement_times);

  [[nodiscard]] MqttLink& link() { return link_; }
  [[nodiscard]] const KeyShare& keys() const { return keys_; }
  [[nodiscard]] std::uint64_t published() const { return published_; }
  // All publishes up to this many are acknowledged, or need not be.
  [[nodiscard]] std::uint64_t settled() const { return sent_at_.empty() ? published_ : acknowledged_; }

  // Appends up to `most` messages, as its window and output allow. Returns how many.
  std::uint64_t publish(std::uint64_t most, Clock::time_point now);
  void take_events(Clock::time_point now);
  void on_puback(std::uint16_t packet_id);

 private:
  // Slots go round the window. A message's packet identifier is one more than its slot.
  [[nodiscard]] std::size_t slot_after(std::size_t slot) const { return slot + 1 == sent_at_.size() ? 0 : slot + 1; }

  MqttLink link_;
  std::size_t index_;
  Histogram& acknowledgement_times_;
  KeyShare keys_;
  protocol::Buffer packet_;  // One whole PUBLISH, to be copied and stamped.
  std::size_t digits_offset_ = 0;
  std::size_t stamp_offset_ = 0;

  std::uint64_t published_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::vector<Clock::time_point> sent_at_;  // By slot. It is empty at QoS 0.
  std::size_t next_slot_ = 0;
  std::size_t oldest_slot_ = 0;
  Clock::time_point now_;
};

}  // namespace leveret::perf
