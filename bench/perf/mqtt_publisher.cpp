#include "bench/perf/mqtt_publisher.h"

#include <algorithm>

namespace leveret::perf {

MqttPublisher::MqttPublisher(const Address& address, const Workload& workload, const MqttNames& names,
                             const Payload& payload, std::size_t index, Histogram& acknowledgement_times)
    : link_(address, names.client(fmt::format("pub{}", index))),
      index_(index),
      acknowledgement_times_(acknowledgement_times),
      keys_(workload, index),
      sent_at_(workload.qos > 0 ? workload.unconfirmed : 0) {
  write_mqtt_publish(packet_, {names.topic(0), payload.blank(), workload.qos, workload.counts_confirms()});
  stamp_offset_ = packet_.size() - payload.blank().size();
  digits_offset_ = stamp_offset_ - (workload.qos > 0 ? sizeof(std::uint16_t) : 0) - key_digits;
}

std::uint64_t MqttPublisher::publish(std::uint64_t most, Clock::time_point now) {
  constexpr std::size_t batch_bytes = 128U << 10U;
  if (!sent_at_.empty()) most = std::min(most, sent_at_.size() - (published_ - acknowledged_));
  protocol::Buffer& output = link_.output();
  std::uint64_t count = 0;
  for (; count < most && output.size() < batch_bytes; ++count, ++published_) {
    const std::size_t start = output.size();
    output.append(packet_.view());
    protocol::Writer after_topic = output.overwrite(start + digits_offset_).bytes(keys_.advance());
    Stamp{index_, published_, now}.write(output.overwrite(start + stamp_offset_));
    if (sent_at_.empty()) continue;
    after_topic.integer(static_cast<std::uint16_t>(next_slot_ + 1));
    sent_at_[next_slot_] = now;
    next_slot_ = slot_after(next_slot_);
  }
  return count;
}

void MqttPublisher::take_events(Clock::time_point now) {
  now_ = now;
  link_.take_events(*this);
}

void MqttPublisher::on_puback(std::uint16_t packet_id) {
  if (settled() == published_ || packet_id != oldest_slot_ + 1)
    throw std::runtime_error("a publish was acknowledged twice or out of order, or was never made");
  acknowledgement_times_.record(now_ - sent_at_[oldest_slot_]);
  oldest_slot_ = slot_after(oldest_slot_);
  ++acknowledged_;
}

}  // namespace leveret::perf
