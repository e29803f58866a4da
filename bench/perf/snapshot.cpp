#include "bench/perf/snapshot.h"

#include "bench/perf/link.h"
#include "bench/perf/loss.h"
#include "bench/perf/probe.h"

namespace leveret::perf {
namespace {

struct SnapshotListener {
  const std::function<void(const Replayed&)>& on_replayed;
  std::string key;
  bool is_deletion = false;
  bool has_ended = false;
  std::int64_t revision = 0;

  void on_routing_key(std::string_view delivered) { key = delivered; }
  void on_headers(protocol::TableView headers) {
    is_deletion = false;
    for (const auto& [name, value] : headers) {
      if (name == "x-lvc-reset") throw std::runtime_error("the broker could not resume, and sent a reset");
      if (name == "x-lvc-op") is_deletion = value.as_text() == "delete";
      if (name != "x-lvc-snapshot-end") continue;
      has_ended = true;
      revision = headers["x-lvc-revision"].as_integer().value_or(0);
    }
  }
  void on_delivery(std::uint64_t, std::string_view body) const {
    if (!has_ended) on_replayed({key, body, is_deletion});
  }
  static void on_confirm(std::uint64_t, bool) {}
};

}  // namespace

SnapshotEnd take_snapshot(const Address& address, std::string_view exchange, std::string_view key,
                          const protocol::Table& arguments, const std::function<void(const Replayed&)>& on_replayed) {
  using namespace protocol;
  Link link(address);
  const std::string queue(link.call<QueueDeclareOk>(QueueDeclare{.exclusive = true}).queue);
  link.call<BasicConsumeOk>(BasicConsume{.queue = queue, .no_ack = true});
  const Table with_marker = Table::build([&](FieldWriter& out) {
    for (const Field& argument : arguments.view()) out.copy(argument);
    out.name("x-lvc-end-marker").boolean(true);
  });

  SnapshotListener listener{on_replayed};
  const Clock::time_point start = Clock::now();
  link.send(QueueBind{
      .queue = queue, .exchange = exchange, .routing_key = key, .no_wait = true, .arguments = with_marker.view()});
  while (!listener.has_ended) {
    link.wait();
    link.take_events(listener);
  }
  return {std::chrono::duration<double>(Clock::now() - start).count(), listener.revision};
}

SnapshotResult whole_snapshot(const Board& board, std::size_t keys, std::uint64_t deliveries,
                              std::chrono::duration<double> time) {
  if (board.size() < keys) throw Loss("last values of the snapshot", keys - board.size(), keys);
  return {board.size(), deliveries, time.count()};
}

SnapshotResult read_snapshot(const Address& address, const std::string& exchange, const Payload& payload, Board& board,
                             std::size_t keys) {
  Probe probe(address, Probe::Trip::to_delivery);
  std::uint64_t deliveries = 0;
  const SnapshotEnd end = take_snapshot(address, exchange, "#", {}, [&](const Replayed& value) {
    board.apply(payload.check(value.body));
    ++deliveries;
  });
  SnapshotResult result = whole_snapshot(board, keys, deliveries, std::chrono::duration<double>(end.seconds));
  result.round_trips = probe.finish();
  return result;
}

}  // namespace leveret::perf
