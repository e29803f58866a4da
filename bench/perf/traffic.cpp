#include "bench/perf/traffic.h"

#include "bench/perf/loss.h"
#include "protocol/properties.h"

namespace leveret::perf {

using namespace protocol;

void declare_queue(Link& link, std::string_view name, const Table& arguments) {
  link.call<QueueDeclareOk>(QueueDeclare{.queue = name, .durable = true, .arguments = arguments.view()});
}

Table dead_letters_to(std::string_view queue) {
  return Table::build([&](FieldWriter& out) {
    out.name("x-dead-letter-exchange").text("").name("x-dead-letter-routing-key").text(queue);
  });
}

std::uint32_t message_count(Link& link, std::string_view queue) {
  return link.call<QueueDeclareOk>(QueueDeclare{.queue = queue, .passive = true}).message_count;
}

void await_delivery(Link& link, const Counter& counter, std::uint64_t count) {
  try {
    link.wait();
  } catch (const Silence&) {
    throw Loss("messages", count - counter.delivered, count);
  }
}

void append_publish(Link& link, const Batch& batch, std::string_view body, std::string_view expiration) {
  Properties properties;
  if (batch.persistent) properties.set(Property::delivery_mode, "\2");
  const Table headers =
      batch.delays ? Table::build([&](FieldWriter& out) { out.name("x-delay").text(expiration); }) : Table();
  if (!batch.headers.view().empty()) properties.set(Property::headers, batch.headers.view().bytes());
  if (batch.delays) {
    properties.set(Property::headers, headers.view().bytes());
  } else if (!expiration.empty()) {
    properties.set(Property::expiration, expiration);
  }
  Buffer encoded;
  properties.write(encoded);
  link.send(BasicPublish{.exchange = batch.exchange, .routing_key = batch.queue});
  write_content_header(link.output(), Link::channel, body.size(), encoded.view());
  write_body(link.output(), Link::channel, body, link.frame_max());
}

void publish_batch(const Address& address, const Batch& batch) {
  // A stamped deadline is early by the time its message spends on the way, so those go a few at a time.
  const std::uint64_t window = batch.expiration ? 1000 : 20'000;
  Link link(address);
  link.call<ConfirmSelectOk>(ConfirmSelect{});
  std::string body(Payload(batch.body_bytes).blank());
  Counter counter;
  Batch next = batch;
  for (std::uint64_t sent = 0; counter.confirmed < batch.count;) {
    const Clock::time_point now = Clock::now();
    for (; sent < std::min(batch.count, counter.confirmed + window) && link.output().size() < 1U << 20U; ++sent) {
      const auto expiration = batch.expiration ? batch.expiration(now) : std::chrono::milliseconds();
      Stamp{0, batch.first + sent, now + expiration}.write(Writer(body.data()));
      if (batch.keys > 0) next.queue = routing_key(sent % batch.keys);
      append_publish(link, next, body, batch.expiration ? std::to_string(expiration.count()) : "");
    }
    link.wait();
    link.take_events(counter);
  }
  link.close();
}

void consume_batch(const Address& address, const Batch& batch, const std::function<void(const Stamp&)>& on_message) {
  Link link(address);
  link.call<BasicQosOk>(BasicQos{.prefetch_count = 10'000});
  link.call<BasicConsumeOk>(BasicConsume{.queue = batch.queue});
  const Payload payload(batch.body_bytes);
  Counter counter{.on_body = [&](std::string_view body) { on_message(payload.check(body)); }};
  for (std::uint64_t acknowledged = 0; acknowledged < batch.count;) {
    link.take_events(counter);
    if (counter.delivered > acknowledged) link.send(BasicAck{acknowledged = counter.delivered, true});
    if (acknowledged < batch.count) await_delivery(link, counter, batch.count);
  }
  link.close();
}

void require_order(const Stamp& stamp, std::uint64_t& least) {
  if (stamp.sequence < least)
    throw std::runtime_error(fmt::format("message {} came twice or out of order", stamp.sequence));
  least = stamp.sequence + 1;
}

void consume_in_order(const Address& address, const Batch& batch, std::uint64_t first) {
  consume_batch(address, batch, [&](const Stamp& stamp) { require_order(stamp, first); });
}

}  // namespace leveret::perf
