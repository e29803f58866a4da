#include "bench/perf/snapshot.h"

#include "bench/perf/loss.h"
#include "bench/perf/probe.h"
#include "bench/perf/traffic.h"

namespace leveret::perf {

SnapshotResult read_snapshot(const Address& address, const std::string& exchange, const Payload& payload, Board board,
                             std::size_t keys) {
  using namespace protocol;
  Link link(address);
  const std::string queue(link.call<QueueDeclareOk>(QueueDeclare{.exclusive = true}).queue);
  link.call<BasicConsumeOk>(BasicConsume{.queue = queue, .no_ack = true});
  const Table arguments = Table::build([](FieldWriter& out) { out.name("x-lvc-end-marker").boolean(true); });

  SnapshotResult result;
  bool has_ended = false;
  Counter counter{.on_body = [&](std::string_view body) {
    has_ended |= body.empty();
    if (has_ended) return;
    board.apply(payload.check(body));
    ++result.deliveries;
  }};
  Probe probe(address, Probe::Trip::to_delivery);
  const Clock::time_point start = Clock::now();
  link.send(QueueBind{
      .queue = queue, .exchange = exchange, .routing_key = "#", .no_wait = true, .arguments = arguments.view()});
  while (!has_ended) {
    link.wait();
    link.take_events(counter);
  }
  result.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  result.round_trips = probe.finish();

  result.keys = board.size();
  if (result.keys < keys) throw Loss("last values of the snapshot", keys - result.keys, keys);
  return result;
}

}  // namespace leveret::perf
