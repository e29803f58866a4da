#include "tests/support/test_client.h"

#include <fmt/core.h>

namespace leveret::test {

using namespace protocol;

void TestClient::connect() {
  wire_.connect({"test", options_.loopback});
  open_channels_.clear();
  replies_.clear();
  const auto send_on_zero = [this](const auto& method) {
    Buffer frame;
    write_method(frame, 0, method);
    wire_.write(frame.view());
  };
  wire_.write(protocol_header);
  take_reply<ConnectionStart>();
  const Table properties = Table::build([&](FieldWriter& out) {
    out.name("product").text(options_.product).name("capabilities").table([&] {
      out.name("authentication_failure_close").boolean(options_.notices);
      out.name("consumer_cancel_notify").boolean(options_.notices).name("connection.blocked").boolean(options_.notices);
    });
  });
  send_on_zero(
      ConnectionStartOk{properties.view(), "PLAIN", {'\0' + options_.user + '\0' + options_.password}, "en_US"});
  take_reply<ConnectionTune>();
  send_on_zero(ConnectionTuneOk{2047, options_.frame_max, options_.heartbeat});
  send_on_zero(ConnectionOpen{options_.host});
  take_reply<ConnectionOpenOk>();
}

void TestClient::send_bytes(std::string_view bytes) {
  if (!wire_.is_connected()) connect();
  if (channel_ != 0 && std::ranges::count(open_channels_, channel_) == 0) {
    open_channels_.push_back(channel_);
    call<ChannelOpenOk>(ChannelOpen{});
  }
  wire_.write(bytes);
  read_frames();
}

bool TestClient::has_reply() {
  read_frames();
  return !replies_.empty();
}

Reader TestClient::take_reply(MethodId id) {
  if (!has_reply()) throw std::logic_error("no reply came");
  last_reply_ = std::move(replies_.front());
  replies_.pop_front();
  Reader arguments(last_reply_);
  if (arguments.integer<MethodId>() != id) throw std::logic_error("another reply came");
  return arguments;
}

std::string TestClient::refusal(const std::function<void()>& action) {
  try {
    action();
    return "";
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
}

void TestClient::declare_queue(std::string_view name, const Fields& arguments, bool durable) {
  call<QueueDeclareOk>(QueueDeclare{.queue = name, .durable = durable, .arguments = table_of(arguments).view()});
}

void TestClient::declare_exchange(std::string_view name, std::string_view type, bool durable, const Fields& arguments) {
  call<ExchangeDeclareOk>(
      ExchangeDeclare{.exchange = name, .type = type, .durable = durable, .arguments = table_of(arguments).view()});
}

void TestClient::bind(std::string_view queue, std::string_view exchange, std::string_view key,
                      const Fields& arguments) {
  call<QueueBindOk>(QueueBind{0, queue, exchange, key, false, table_of(arguments).view()});
}

void TestClient::bind_exchange(std::string_view destination, std::string_view source, std::string_view key) {
  call<ExchangeBindOk>(ExchangeBind{0, destination, source, key});
}

std::uint32_t TestClient::message_count(std::string_view queue) {
  return call<QueueDeclareOk>(QueueDeclare{.queue = queue, .passive = true}).message_count;
}

bool TestClient::has_queue(std::string_view name) {
  return !refusal([&] { std::ignore = message_count(name); }).starts_with("channel 404");
}

bool TestClient::has_exchange(std::string_view name) {
  return refusal([&] { call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = name, .passive = true}); }).empty();
}

Buffer TestClient::publish_frames(std::string_view exchange, std::string_view key, std::string_view body,
                                  const PublishOptions& options) const {
  const Table headers = table_of(options.headers);
  Properties properties;
  if (!options.headers.empty()) properties.set(Property::headers, headers.view().bytes());
  if (options.persistent) properties.set(Property::delivery_mode, "\2");
  if (options.expiration) properties.set(Property::expiration, *options.expiration);
  const char priority = static_cast<char>(options.priority.value_or(0));
  if (options.priority) properties.set(Property::priority, {&priority, 1});
  if (options.reply_to) properties.set(Property::reply_to, *options.reply_to);
  if (options.correlation_id) properties.set(Property::correlation_id, *options.correlation_id);
  if (options.user_id) properties.set(Property::user_id, *options.user_id);
  Buffer encoded;
  properties.write(encoded);

  Buffer frames;
  write_method(frames, channel_, BasicPublish{0, exchange, key, options.mandatory});
  write_content_header(frames, channel_, body.size(), encoded.view());
  write_body(frames, channel_, body, options_.frame_max);
  return frames;
}

void TestClient::publish(std::string_view exchange, std::string_view key, std::string_view body,
                         const PublishOptions& options) {
  send_bytes(publish_frames(exchange, key, body, options).view());
}

void TestClient::publish_each(std::string_view queue, const Strings& bodies, const PublishOptions& options) {
  for (const std::string& body : bodies) publish("", queue, body, options);
}

std::optional<Received> TestClient::get(std::string_view queue, bool no_ack) {
  send(BasicGet{0, queue, no_ack});
  const bool found = has_reply() && load_integer<MethodId>(replies_.front().data()) == BasicGetOk::id;
  take_reply(found ? BasicGetOk::id : BasicGetEmpty::id);
  return found ? std::optional(fetched_) : std::nullopt;
}

Received TestClient::must_get(std::string_view queue, bool no_ack) {
  auto message = get(queue, no_ack);
  if (!message) throw std::logic_error(fmt::format("queue '{}' is empty", queue));
  return *message;
}

Strings TestClient::drain(std::string_view queue) {
  Strings bodies;
  while (const auto message = get(queue)) bodies.push_back(message->body);
  return bodies;
}

void TestClient::consume(std::string_view queue, bool no_ack, std::string_view tag, const Fields& arguments) {
  call<BasicConsumeOk>(BasicConsume{.queue = queue,
                                    .consumer_tag = tag.empty() ? queue : tag,
                                    .no_ack = no_ack,
                                    .arguments = table_of(arguments).view()});
}

void TestClient::set_prefetch(std::uint16_t count, bool global) { call<BasicQosOk>(BasicQos{0, count, global}); }

void TestClient::close_channel() {
  call<ChannelCloseOk>(ChannelClose{});
  std::erase(open_channels_, channel_);
}

std::vector<Received> TestClient::take_deliveries() {
  read_frames();
  return std::exchange(deliveries_, {});
}

Strings TestClient::take_bodies() {
  Strings bodies;
  for (const Received& delivery : take_deliveries()) bodies.push_back(delivery.body);
  return bodies;
}

Strings TestClient::take_notices() {
  read_frames();
  return std::exchange(notices_, {});
}

void TestClient::read_frames() {
  while (true) {
    const ParsedFrame parsed = parse_frame(wire_.received().view(), options_.frame_max - frame_overhead);
    if (parsed.status == FrameStatus::incomplete) return;
    if (parsed.status != FrameStatus::complete) throw std::logic_error("the broker sent a bad frame");
    const std::string payload(parsed.frame.payload);
    const Frame frame{parsed.frame.type, parsed.frame.channel, payload};
    wire_.received().consume(parsed.size);
    if (frame.type == FrameType::heartbeat) {
      notices_.emplace_back("heartbeat");
    } else if (frame.type == FrameType::method) {
      read_method_frame(frame);
    } else {
      read_content_frame(frame);
    }
  }
}

void TestClient::read_method_frame(const Frame& frame) {
  Reader reader(frame.payload);
  const auto id = arriving_with_ = reader.integer<MethodId>();
  if (id == ChannelClose::id || id == ConnectionClose::id) {
    const auto close = read_method<ChannelClose>(reader);
    Buffer answer;
    write_method(answer, frame.channel, ChannelCloseOk{}, id + 1);
    if (wire_.is_connected()) wire_.write(answer.view());
    std::erase(open_channels_, frame.channel);
    if (frame.channel == 0) wire_.disconnect();
    throw Refusal(
        fmt::format("{} {} {}", frame.channel == 0 ? "connection" : "channel", close.reply_code, close.reply_text));
  }
  if (id == BasicDeliver::id) {
    const auto [consumer, tag, redelivered, exchange, key] = read_method<BasicDeliver>(reader);
    arriving_ = {std::string(consumer), tag, redelivered, std::string(exchange), std::string(key)};
  } else if (id == BasicGetOk::id) {
    const auto got = read_method<BasicGetOk>(reader);
    arriving_ = {"", got.delivery_tag, got.redelivered, std::string(got.exchange), std::string(got.routing_key)};
    replies_.emplace_back(frame.payload);
  } else if (id == BasicAck::id || id == BasicNack::id) {
    const auto [tag, multiple] = read_method<BasicAck>(reader);
    notices_.push_back(fmt::format("{} {}{}", id == BasicAck::id ? "ack" : "nack", multiple ? ".." : "", tag));
  } else if (id == BasicReturn::id) {
    notices_.push_back(fmt::format("return {}", read_method<BasicReturn>(reader).reply_text));
  } else if (id == ConnectionBlocked::id) {
    notices_.push_back(fmt::format("blocked {}", read_method<ConnectionBlocked>(reader).reason));
  } else if (id == ConnectionUnblocked::id) {
    notices_.emplace_back("unblocked");
  } else if (id == BasicCancel::id) {
    notices_.push_back(fmt::format("cancel {}", read_method<BasicCancel>(reader).consumer_tag));
  } else {
    replies_.emplace_back(frame.payload);
  }
}

void TestClient::read_content_frame(const Frame& frame) {
  if (frame.type == FrameType::header) {
    Reader reader(frame.payload);
    arriving_size_ = ContentHeader::read(reader).body_size;
    arriving_.properties = reader.rest();
  } else {
    arriving_.body += frame.payload;
  }
  if (arriving_.body.size() < arriving_size_) return;
  Received whole = std::exchange(arriving_, {});
  if (arriving_with_ == BasicDeliver::id) {
    deliveries_.push_back(std::move(whole));
  } else {
    fetched_ = std::move(whole);
  }
}

}  // namespace leveret::test
