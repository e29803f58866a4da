#include "bench/perf/streams.h"

#include "bench/perf/stream_reader.h"

namespace leveret::perf {
namespace {

std::uint64_t published_by(const std::deque<Publisher>& publishers) {
  std::uint64_t count = 0;
  for (const Publisher& publisher : publishers) count += publisher.published();
  return count;
}

StreamReader::Check in_order_of(const std::deque<Publisher>& publishers) {
  return [due = std::vector<std::uint64_t>(publishers.size())](std::uint64_t offset, const Stamp& stamp) mutable {
    if (offset == 0) std::ranges::fill(due, 0);
    if (stamp.publisher >= due.size()) throw std::runtime_error("a message came from no known publisher");
    if (stamp.sequence != due[stamp.publisher]) {
      throw std::runtime_error(fmt::format("publisher {}'s message {} came where its message {} was due",
                                           stamp.publisher, stamp.sequence, due[stamp.publisher]));
    }
    ++due[stamp.publisher];
  };
}

}  // namespace

std::uint64_t check_stream(const Address& address, const Workload& workload, const std::string& stream,
                           const Payload& payload, const std::deque<Publisher>& publishers) {
  StreamReader reader(address, stream, payload, workload.prefetch, in_order_of(publishers));
  reader.start_at_first();
  reader.read_until(published_by(publishers));
  return reader.offset();
}

std::uint64_t reread_stream(const Address& address, const Workload& workload, const std::string& stream,
                            const Payload& payload, const std::deque<Publisher>& publishers,
                            const std::atomic<bool>& interrupted) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(workload.seconds);
  const std::uint64_t length = published_by(publishers);
  StreamReader reader(address, stream, payload, workload.prefetch, in_order_of(publishers));
  std::uint64_t deliveries = 0;
  // The run takes at least one delivery, so that it has a rate however short it is.
  const auto goes_on = [&] { return !interrupted && (reader.offset() == 0 || Clock::now() < deadline); };
  while (length > 0 && goes_on()) {
    reader.start_at_first();
    while (reader.offset() < length && goes_on()) reader.read_some(length);
    deliveries += reader.offset();
  }
  return deliveries;
}

}  // namespace leveret::perf
