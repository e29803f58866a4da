#include "bench/perf/publisher.h"

#include "protocol/properties.h"

namespace leveret::perf {

Publisher::Publisher(const Address& address, const Workload& workload, const std::string& exchange,
                     const Payload& payload, std::size_t index, Histogram& confirm_times)
    : link_(address),
      index_(index),
      confirm_times_(confirm_times),
      keys_(workload, index),
      sent_at_(workload.unconfirmed) {
  if (workload.unconfirmed > 0) link_.call<protocol::ConfirmSelectOk>(protocol::ConfirmSelect{});

  protocol::Properties properties;
  if (workload.persistent) properties.set(protocol::Property::delivery_mode, "\2");
  protocol::Buffer encoded;
  properties.write(encoded);
  write_method(frames_, Link::channel, protocol::BasicPublish{0, exchange, routing_key(0)});
  digits_offset_ = frames_.view().rfind(routing_key(0)) + key_prefix.size();
  write_content_header(frames_, Link::channel, payload.blank().size(), encoded.view());
  stamp_offset_ = frames_.size() + protocol::frame_prefix_size;
  write_body(frames_, Link::channel, payload.blank(), link_.frame_max());
}

std::uint64_t Publisher::publish(std::uint64_t most, Clock::time_point now) {
  constexpr std::size_t batch_bytes = 128U << 10U;
  if (!sent_at_.empty()) most = std::min(most, sent_at_.size() - (published_ - confirmed_));
  protocol::Buffer& output = link_.output();
  std::uint64_t count = 0;
  for (; count < most && output.size() < batch_bytes; ++count, ++published_) {
    const std::size_t start = output.size();
    output.append(frames_.view());
    output.overwrite(start + digits_offset_).bytes(keys_.advance());
    Stamp{index_, published_, now}.write(output.overwrite(start + stamp_offset_));
    if (!sent_at_.empty()) sent_at_[published_ % sent_at_.size()] = now;
  }
  return count;
}

void Publisher::take_events(Clock::time_point now) {
  now_ = now;
  link_.take_events(*this);
}

// A broker may confirm out of order.
void Publisher::on_confirm(std::uint64_t tag, bool multiple) {
  if (tag <= confirmed_ || tag > published_) throw std::runtime_error("a publish was confirmed twice, or never made");
  for (std::uint64_t sequence = multiple ? confirmed_ : tag - 1; sequence < tag; ++sequence) {
    const Clock::time_point sent = std::exchange(sent_at_[sequence % sent_at_.size()], {});
    if (sent != Clock::time_point()) confirm_times_.record(now_ - sent);
  }
  if (multiple) confirmed_ = tag;
  while (confirmed_ < published_ && sent_at_[confirmed_ % sent_at_.size()] == Clock::time_point()) ++confirmed_;
}

std::set<std::size_t> keys_used(const std::deque<Publisher>& publishers) {
  std::set<std::size_t> keys;
  for (const Publisher& publisher : publishers) {
    for (std::uint64_t sequence = 0; sequence < publisher.keys_used(); ++sequence)
      keys.insert(publisher.key_of(sequence));
  }
  return keys;
}

}  // namespace leveret::perf
