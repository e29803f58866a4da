#pragma once

#include <amqp.h>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>

#include "tools/leveretctl/address.h"
#include "tools/leveretctl/delivery.h"
#include "tools/leveretctl/raw_message.h"
#include "tools/leveretctl/waiting.h"

namespace leveret::ctl {

inline constexpr std::string_view direct_reply_queue = "amq.rabbitmq.reply-to";

// A link that has thrown this error must not be used again.
struct LinkError : std::runtime_error {
  explicit LinkError(const std::string& cause, bool refusal = false, int reply_code = 0)
      : std::runtime_error(cause), is_refusal(refusal), code(reply_code) {}

  bool is_refusal;  // The broker has said no, and so would say it again.
  int code;         // The reply code, if the broker has closed the channel or the connection.
};

// Whether a virtual host is full, which ends when its consumers make room.
[[nodiscard]] inline bool is_at_limit(const LinkError& error) {
  return error.code == AMQP_PRECONDITION_FAILED &&
         std::string_view(error.what()).find(" limit in vhost '") != std::string_view::npos;
}

// A connection with one channel, to Leveret or RabbitMQ. It is for one thread.
class AmqpLink {
 public:
  struct Destination {
    std::string exchange;
    std::string routing_key;
    bool mandatory = false;
  };

  struct Receipts {
    std::uint64_t published = 0;
    std::uint64_t refused = 0;
    std::uint64_t returned = 0;
  };

  // A listener is told the outcome of each publish. Publishes are numbered from 1, and a return comes before its
  // confirm.
  struct Listener {
    std::function<void(std::uint64_t number, bool is_refused)> on_confirm;
    std::function<void(const RawMessage&)> on_return;
  };

  struct QueueCounts {
    std::uint64_t ready = 0;
    std::uint64_t consumers = 0;
  };

  // With a heartbeat, receive() must be called several times in each interval.
  explicit AmqpLink(const Address& address, const std::string& name = "leveretctl",
                    std::chrono::seconds heartbeat = {});
  AmqpLink(const AmqpLink&) = delete;
  AmqpLink& operator=(const AmqpLink&) = delete;
  ~AmqpLink();

  // Returns what a broker says of itself before any login.
  [[nodiscard]] static json::object server_properties(const Address& address);
  [[nodiscard]] bool is_to_leveret() const { return is_to_leveret_; }
  [[nodiscard]] bool has_capability(std::string_view name) const { return capabilities_.contains(name); }

  void declare_queue(const std::string& queue, bool durable, const json::object& arguments);
  // Returns the name of a new queue that lasts as long as the link.
  [[nodiscard]] std::string declare_own_queue(const json::object& arguments = {});
  // These two throw if the queue or exchange does not exist.
  QueueCounts inspect_queue(const std::string& queue);
  void inspect_exchange(const std::string& exchange);
  void delete_queue(const std::string& queue);
  void bind(const std::string& queue, const std::string& exchange, const std::string& key,
            const json::object& arguments = {});
  void unbind(const std::string& queue, const std::string& exchange, const std::string& key);
  void declare_cache(const std::string& exchange, bool durable, const json::object& arguments);
  // Starts to consume, with no acknowledgements, from a queue of its own that is bound with these arguments.
  void subscribe(const std::string& exchange, const std::string& key, const json::object& queue_arguments,
                 const json::object& binding_arguments);
  void consume_without_acknowledging(std::string_view queue);
  // Starts to receive the answers to messages whose reply_to is `direct_reply_queue`.
  void consume_replies() { consume_without_acknowledging(direct_reply_queue); }
  // Returns the consumer's tag. The argument named `timestamp` is sent as a time.
  std::string consume(const std::string& queue, std::uint16_t prefetch_count, const json::object& arguments,
                      std::optional<std::string_view> timestamp = {});
  // Starts a consumer that is sent nothing, and only keeps the queue in use. Returns nullopt if the broker has none
  // such.
  std::optional<std::string> consume_paused(const std::string& queue);
  void cancel(const std::string& consumer_tag);
  // These return nullopt if the queue is empty.
  [[nodiscard]] std::optional<Delivery> get(const std::string& queue);
  [[nodiscard]] std::optional<RawDelivery> get_raw(const std::string& queue);
  void acknowledge(std::uint64_t tag);
  void acknowledge_through(std::uint64_t tag);
  void reject(std::uint64_t tag, bool requeue);
  // Where the broker can, it adds the reason and the output to any dead letter that it makes of the message.
  void reject(std::uint64_t tag, bool requeue, std::string_view reason, std::string_view output);
  // Gives back a delivery that has not been tried, so that it does not count as a failure.
  void requeue_untried(std::uint64_t tag);

  void use_confirms(Listener listener = {});
  void publish(const Destination& destination, std::string_view body, const json::object& properties);
  // `properties` are as in a RawMessage. Returns the number of the publish, if confirms are in use.
  std::uint64_t publish_raw(const Destination& destination, std::string_view body, std::string_view properties);
  [[nodiscard]] std::size_t unconfirmed_count() const { return unconfirmed_.size(); }
  // Waits until no more than that many publishes are unconfirmed. Requires that there is no consumer.
  const Receipts& await_confirms(std::uint64_t most_unconfirmed = 0);

  // Handles what has come, as far as the first delivery. It does not wait, except for the rest of one.
  [[nodiscard]] std::optional<Delivery> receive();
  [[nodiscard]] std::optional<RawDelivery> receive_raw();
  // These return nullopt at the deadline, or once a stop is requested.
  [[nodiscard]] std::optional<Delivery> await_delivery(Clock::time_point deadline = Clock::time_point::max());
  [[nodiscard]] std::optional<RawDelivery> await_raw(Clock::time_point deadline);
  // Waiting on the descriptor is right only if there is no input in hand.
  [[nodiscard]] bool has_input() const {
    return amqp_frames_enqueued(state()) != 0 || amqp_data_in_buffer(state()) != 0;
  }
  [[nodiscard]] int descriptor() const { return amqp_get_sockfd(state()); }

 private:
  using State = std::unique_ptr<amqp_connection_state_t_, int (*)(amqp_connection_state_t)>;

  [[nodiscard]] static State open(const Address& address);
  [[nodiscard]] amqp_connection_state_t state() const { return state_.get(); }
  void log_in(const Address& address, const std::string& name, std::chrono::seconds heartbeat);
  std::string start_consumer(const std::string& queue, const json::object& arguments,
                             std::optional<std::string_view> timestamp = {});
  void publish(const Destination& destination, std::string_view body, amqp_basic_properties_t properties);
  void check(int status);
  void check(const amqp_rpc_reply_t& reply);
  void check_reply() { check(amqp_get_rpc_reply(state())); }
  void handle(const amqp_method_t& method);
  void confirm(std::uint64_t tag, bool multiple, bool refused);
  [[nodiscard]] RawMessage read_content(amqp_bytes_t exchange, amqp_bytes_t routing_key);

  std::string peer_;
  State state_;
  std::size_t largest_body_frame_ = 0;
  json::object capabilities_;
  bool is_to_leveret_ = false;
  bool is_broken_ = false;
  bool uses_confirms_ = false;
  Listener listener_;
  Receipts receipts_;
  std::set<std::uint64_t> unconfirmed_;
};

}  // namespace leveret::ctl
