#include "bench/perf/probe.h"

#include <thread>

#include "bench/perf/traffic.h"

namespace leveret::perf {

Probe::Probe(const Address& address, Trip trip)
    : round_trips_(std::async(std::launch::async, &Probe::measure, this, address, trip == Trip::to_synced_confirm)) {}

Histogram Probe::measure(const Address& address, bool synced) const {
  using namespace protocol;
  Link link(address);
  const Batch batch{.queue = std::string(link.call<QueueDeclareOk>(QueueDeclare{.durable = true}).queue),
                    .persistent = synced};
  if (synced) {
    link.call<ConfirmSelectOk>(ConfirmSelect{});
  } else {
    link.call<BasicConsumeOk>(BasicConsume{.queue = batch.queue, .no_ack = true});
  }
  Histogram round_trips;
  Counter counter;
  for (std::uint64_t sent = 1; running_ || sent == 1; ++sent) {
    const Clock::time_point start = Clock::now();
    append_publish(link, batch, "probe");
    for (; counter.confirmed + counter.delivered < sent; link.take_events(counter)) link.wait();
    round_trips.record(Clock::now() - start);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  link.call<QueueDeleteOk>(QueueDelete{.queue = batch.queue});
  return round_trips;
}

}  // namespace leveret::perf
