#include "bench/perf/stream_reader.h"

#include "bench/perf/loss.h"

namespace leveret::perf {

using namespace protocol;

StreamReader::StreamReader(const Address& address, std::string stream, const Payload& payload, std::uint16_t prefetch,
                           Check check)
    : link_(address), stream_(std::move(stream)), payload_(payload), prefetch_(prefetch), check_(std::move(check)) {
  link_.call<BasicQosOk>(BasicQos{.prefetch_count = prefetch});
}

void StreamReader::start_at_first() {
  start(0, [](FieldWriter& out) { out.text("first"); });
}

void StreamReader::start_at(std::uint64_t offset) {
  start(offset, [&](FieldWriter& out) { out.integer(static_cast<std::int64_t>(offset)); });
}

void StreamReader::start_at(std::chrono::sys_seconds time, std::uint64_t offset) {
  start(offset, [&](FieldWriter& out) { out.timestamp(static_cast<std::uint64_t>(time.time_since_epoch().count())); });
}

void StreamReader::read_some(std::uint64_t end) {
  try {
    link_.wait();
  } catch (const Silence&) {
    throw Loss("messages of the stream", end - offset_, end);
  }
  link_.take_events(*this);
  if (4 * (last_tag_ - acknowledged_tag_) >= prefetch_) acknowledge();
}

void StreamReader::read_until(std::uint64_t end) {
  while (offset_ < end) read_some(end);
}

void StreamReader::on_headers(TableView headers) {
  const std::int64_t given = headers["x-stream-offset"].as_integer().value_or(-1);
  if (given < 0) throw std::runtime_error("a delivery from a stream has no offset");
  if (std::cmp_not_equal(given, offset_))
    throw std::runtime_error(fmt::format("offset {} came where offset {} was due", given, offset_));
}

void StreamReader::on_delivery(std::uint64_t tag, std::string_view body) {
  check_(offset_++, payload_.check(body));
  last_tag_ = tag;
}

void StreamReader::start(std::uint64_t offset, const std::function<void(FieldWriter&)>& write_place) {
  constexpr std::string_view consumer_tag = "perf";
  if (std::exchange(is_consuming_, true)) {
    acknowledge();
    link_.call<BasicCancelOk>(BasicCancel{.consumer_tag = consumer_tag});
  }
  offset_ = offset;
  const Table arguments = Table::build([&](FieldWriter& out) { write_place(out.name("x-stream-offset")); });
  // A wait for consume-ok could read deliveries too, which read_some() would then wait for in vain.
  link_.send(
      BasicConsume{.queue = stream_, .consumer_tag = consumer_tag, .no_wait = true, .arguments = arguments.view()});
}

void StreamReader::acknowledge() {
  if (std::exchange(acknowledged_tag_, last_tag_) != last_tag_) link_.send(BasicAck{last_tag_, true});
}

}  // namespace leveret::perf
