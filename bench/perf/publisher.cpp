#include "bench/perf/publisher.h"

#include <bit>

namespace leveret::perf {

Publisher::Publisher(const Workload& workload, const KeyNames& names, std::size_t index, Histogram& confirm_times)
    : index_(index),
      confirm_times_(confirm_times),
      keys_(workload, names, index),
      window_(workload.unconfirmed),
      sent_at_(std::bit_ceil(window_)) {}

std::uint64_t Publisher::publish(Transport& transport, const MessageTemplate& message, std::uint64_t most,
                                 Clock::time_point now) {
  constexpr std::size_t batch_bytes = 128U << 10U;
  if (window_ > 0) most = std::min(most, window_ - (published_ - confirmed_));
  std::uint64_t count = 0;
  for (; count < most && transport.unsent_bytes() < batch_bytes; ++count, ++published_) {
    message.append_to(transport, keys_.advance(), {index_, published_, now});
    sent_at(published_) = now;
  }
  return count;
}

void Publisher::confirm(std::uint64_t tag, bool multiple, Clock::time_point now) {
  if (tag <= settled() || tag > published_) throw std::runtime_error("a publish was confirmed twice, or never made");
  for (std::uint64_t sequence = multiple ? confirmed_ : tag - 1; sequence < tag; ++sequence) {
    const Clock::time_point sent = std::exchange(sent_at(sequence), {});
    if (sent != Clock::time_point()) confirm_times_.record(now - sent);
  }
  if (multiple) confirmed_ = tag;
  while (confirmed_ < published_ && sent_at(confirmed_) == Clock::time_point()) ++confirmed_;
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
