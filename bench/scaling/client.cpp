#include "bench/scaling/client.h"

#include <boost/json/value.hpp>
#include <thread>

#include "protocol/properties.h"

namespace leveret::perf::scaling {

using namespace protocol;

namespace {

void write_value(FieldWriter& out, const boost::json::value& value) {
  if (value.is_bool()) {
    out.boolean(value.get_bool());
  } else if (value.is_string()) {
    out.text(value.get_string());
  } else if (value.is_array()) {
    out.array([&] {
      for (const boost::json::value& item : value.get_array()) write_value(out, item);
    });
  } else {
    out.integer(value.to_number<std::int64_t>());
  }
}

}  // namespace

Table to_table(const Fields& fields) {
  if (fields.empty()) return {};
  return Table::build([&](FieldWriter& out) {
    for (const auto& field : fields) write_value(out.name(field.key()), field.value());
  });
}

std::string numbered(std::string_view prefix, std::uint64_t number) {
  return std::string(prefix) + std::to_string(number);
}

Fields with_dead_letters(std::string_view queue, Fields arguments) {
  arguments["x-dead-letter-exchange"] = "";
  arguments["x-dead-letter-routing-key"] = queue;
  return arguments;
}

void Client::declare_exchange(std::string_view name, std::string_view type, const Fields& arguments) {
  send(ExchangeDeclare{
      .exchange = name, .type = type, .durable = true, .no_wait = true, .arguments = to_table(arguments).view()});
}

void Client::declare_queue(std::string_view name, const Fields& arguments) {
  send(QueueDeclare{.queue = name, .durable = true, .no_wait = true, .arguments = to_table(arguments).view()});
}

void Client::bind(std::string_view queue, std::string_view exchange, std::string_view key, const Fields& arguments) {
  send(QueueBind{.queue = queue,
                 .exchange = exchange,
                 .routing_key = key,
                 .no_wait = true,
                 .arguments = to_table(arguments).view()});
}

void Client::declare_bound_queues(std::uint64_t count, std::string_view exchange, std::string_view key,
                                  const Fields& arguments) {
  for (std::uint64_t index = 0; index < count; ++index) {
    declare_queue(numbered("q", index), arguments);
    bind(numbered("q", index), exchange, key);
  }
}

void Client::consume(std::string_view queue, const Fields& arguments) {
  send(BasicConsume{.queue = queue, .no_wait = true, .arguments = to_table(arguments).view()});
}

void Client::publish(std::string_view exchange, std::string_view key, std::string_view body, const Fields& headers) {
  if (mode_ == Mode::unset) {
    send(ConfirmSelect{.no_wait = true});
    mode_ = Mode::confirms;
  }
  const Table table = to_table(headers);
  Properties properties;
  properties.set(Property::delivery_mode, "\2");
  if (!headers.empty()) properties.set(Property::headers, table.view().bytes());
  Buffer encoded;
  properties.write(encoded);
  send(BasicPublish{.exchange = exchange, .routing_key = key});
  write_content_header(link_.output(), Link::channel, body.size(), encoded.view());
  write_body(link_.output(), Link::channel, body, link_.frame_max());
  if (mode_ == Mode::confirms) ++awaited_confirms_;
}

void Client::fill(std::string_view queue, std::uint64_t count, std::string_view body) {
  for (std::uint64_t index = 0; index < count; ++index) publish("", queue, body);
  finish();
}

void Client::publish_keys(std::string_view exchange, std::uint64_t count) {
  for (std::uint64_t index = 0; index < count; ++index) publish(exchange, numbered("k.", index));
  finish();
}

void Client::select_transactions() {
  call<TxSelectOk>(TxSelect{});
  mode_ = Mode::transactions;
}

void Client::finish() {
  round_trip();
  wait_until([this] { return confirmed_ == awaited_confirms_; });
}

void Client::await_deliveries(std::uint64_t count) {
  wait_until([&] { return delivered_ >= count; });
}

void Client::await_ready(std::string_view queue, std::uint64_t count) {
  while (ready(queue) != count) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::uint64_t Client::ready(std::string_view queue) {
  return call<QueueDeclareOk>(QueueDeclare{.queue = queue, .passive = true}).message_count;
}

bool Client::takes_reply(MethodId id, Reader& arguments) {
  if (id != awaited_reply_) return false;
  awaited_reply_ = 0;
  reply_ = arguments.rest();
  return true;
}

void Client::round_trip() { call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = "amq.direct", .passive = true}); }

Reader Client::await_reply(MethodId id) {
  awaited_reply_ = id;
  wait_until([this] { return awaited_reply_ == 0; });
  return Reader(reply_);
}

void Client::wait_until(const std::function<bool()>& is_done) {
  for (; !is_done(); link_.take_events(*this)) link_.wait();
}

}  // namespace leveret::perf::scaling
