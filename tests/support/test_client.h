#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/tables.h"
#include "tests/support/wire.h"

namespace leveret::test {

// The broker closed the channel or connection. what() is as in "channel 404 NOT_FOUND - ...".
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Received {
  std::string consumer;
  std::uint64_t tag = 0;
  bool redelivered = false;
  std::string exchange;
  std::string routing_key;
  std::string properties;
  std::string body;

  [[nodiscard]] protocol::TableView headers() const { return protocol::Properties::of(properties).headers(); }
  [[nodiscard]] std::string header(std::string_view name) const { return show(headers()[name]); }
};

struct PublishOptions {
  bool persistent = true;
  bool mandatory = false;
  std::optional<std::string> expiration;
  Fields headers;
  std::optional<std::uint8_t> priority;
  std::optional<std::string> reply_to;
  std::optional<std::string> user_id;
  std::optional<std::string> correlation_id;
};

struct ClientOptions {
  std::uint32_t frame_max = 131072;
  std::uint16_t heartbeat = 0;
  bool notices = true;  // Asks for cancel, blocked and login failure notices.
  std::string user = "guest";
  std::string password = "guest";
  std::string host = "/";
  bool loopback = true;
  std::string product = "test";
};

// Speaks AMQP to a TestBroker. Each call returns when the broker has nothing left to do. It connects on first use,
// and again after a restart or a refusal.
class TestClient {
 public:
  explicit TestClient(TestBroker& broker, ClientOptions options = {}) : wire_(broker), options_(std::move(options)) {}

  // Frames go to this channel from now on; it is opened if need be.
  void use_channel(protocol::ChannelNumber channel) { channel_ = channel; }
  [[nodiscard]] Wire& wire() { return wire_; }
  void connect();
  void send_bytes(std::string_view bytes);
  void send(const auto& method) {
    protocol::Buffer frame;
    write_method(frame, channel_, method);
    send_bytes(frame.view());
  }
  // The reply's views last until the next reply is taken.
  template <typename Reply>
  Reply call(const auto& request) {
    send(request);
    return take_reply<Reply>();
  }
  template <typename Reply>
  Reply take_reply() {
    protocol::Reader arguments = take_reply(Reply::id);
    return protocol::read_method<Reply>(arguments);
  }
  [[nodiscard]] bool has_reply();
  // What the broker answers `action` with; empty if it does not refuse.
  [[nodiscard]] static std::string refusal(const std::function<void()>& action);

  // Queues and exchanges are durable unless it says otherwise.
  void declare_queue(std::string_view name, const Fields& arguments = {}, bool durable = true);
  void declare_exchange(std::string_view name, std::string_view type, bool durable = true,
                        const Fields& arguments = {});
  void bind(std::string_view queue, std::string_view exchange, std::string_view key, const Fields& arguments = {});
  void bind_exchange(std::string_view destination, std::string_view source, std::string_view key);
  [[nodiscard]] std::uint32_t message_count(std::string_view queue);
  [[nodiscard]] bool has_queue(std::string_view name);
  [[nodiscard]] bool has_exchange(std::string_view name);

  [[nodiscard]] protocol::Buffer publish_frames(std::string_view exchange, std::string_view key, std::string_view body,
                                                const PublishOptions& options = {}) const;
  void publish(std::string_view exchange, std::string_view key, std::string_view body,
               const PublishOptions& options = {});
  void publish_each(std::string_view queue, const Strings& bodies, const PublishOptions& options = {});
  void select_confirms() { call<protocol::ConfirmSelectOk>(protocol::ConfirmSelect{}); }

  std::optional<Received> get(std::string_view queue, bool no_ack = true);
  // Requires that there is one.
  Received must_get(std::string_view queue, bool no_ack = true);
  Strings drain(std::string_view queue);
  // The consumer's tag is the queue's name unless one is given.
  void consume(std::string_view queue, bool no_ack = false, std::string_view tag = {}, const Fields& arguments = {});
  void set_prefetch(std::uint16_t count, bool global = false);
  void ack(std::uint64_t tag, bool multiple = false) { send(protocol::BasicAck{tag, multiple}); }
  void requeue(std::uint64_t tag, bool multiple = false) { send(protocol::BasicNack{tag, multiple, true}); }
  void reject(std::uint64_t tag) { send(protocol::BasicReject{tag, false}); }
  void close_channel();

  // Each gives what has come since it was last called.
  std::vector<Received> take_deliveries();
  Strings take_bodies();
  // "ack 3" or "ack ..3" for `multiple`, "nack 4", "return NO_ROUTE", "cancel tag", "blocked why", "unblocked",
  // "heartbeat".
  Strings take_notices();

 private:
  protocol::Reader take_reply(protocol::MethodId id);
  void read_frames();
  void read_method_frame(const protocol::Frame& frame);
  void read_content_frame(const protocol::Frame& frame);

  Wire wire_;
  ClientOptions options_;
  protocol::ChannelNumber channel_ = 1;
  std::vector<protocol::ChannelNumber> open_channels_;

  std::deque<std::string> replies_;
  std::string last_reply_;
  std::vector<Received> deliveries_;
  Strings notices_;
  Received arriving_;
  std::uint64_t arriving_size_ = 0;
  protocol::MethodId arriving_with_ = 0;
  Received fetched_;
};

}  // namespace leveret::test
