#include "tools/leveretctl/amqp_link.h"

#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#include <ctime>
#include <fmt/format.h>
#include <openssl/ssl.h>

#include "common/version.h"
#include "tools/leveretctl/fields.h"

namespace leveret::ctl {
namespace {

constexpr amqp_channel_t channel = 1;
constexpr int frame_max = 131'072;
// A content header cannot be split, so brokers send one whole even when x-death has made it larger than frame_max.
constexpr int largest_received_frame = 64 << 20;
constexpr std::size_t frame_overhead = 8;
constexpr timeval connect_time{10, 0};
constexpr timeval reply_time{60, 0};
constexpr timeval close_time{5, 0};

// Returns false if a file is of no use.
bool prepare_tls_socket(amqp_socket_t* socket, const Address& address) {
  auto* context = static_cast<SSL_CTX*>(amqp_ssl_socket_get_context(socket));
  if (address.tls.authorities.empty()) SSL_CTX_set_default_verify_paths(context);
  // rabbitmq-c looks for the host only among a certificate's names, so OpenSSL is given the check of an IP address.
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_CTX_get0_param(context), address.host.c_str()) == 1)
    amqp_ssl_socket_set_verify_hostname(socket, 0);
  return prepare_tls(context, address.tls);
}

LinkError connect_error(const Address& address, int status) {
  std::string cause = amqp_error_string2(status);
  if (status == AMQP_STATUS_SOCKET_ERROR) cause = "nothing answers there";
  if (status == AMQP_STATUS_SSL_HOSTNAME_VERIFY_FAILED) cause = wrong_host_text;
  const bool is_tls_failure = status <= AMQP_STATUS_SSL_ERROR;
  return LinkError(fmt::format("cannot connect to {}: {}", address.host_and_port(), take_tls_failure().value_or(cause)),
                   is_tls_failure);
}

// With TLS 1.3, a refusal of the client's certificate comes after the handshake, in place of the first frame.
void check_certificate_was_accepted(const Address& address) {
  if (const auto cause = take_tls_failure())
    throw LinkError(fmt::format("cannot connect to {}: {}", address.host_and_port(), *cause), true);
}

std::optional<Delivery> decoded(std::optional<RawDelivery> raw) {
  if (!raw) return std::nullopt;
  RawMessage& message = raw->message;
  json::object properties = to_json(DecodedProperties(message.properties).get());
  return Delivery{raw->tag,
                  raw->redelivered,
                  std::move(message.exchange),
                  std::move(message.routing_key),
                  std::move(properties),
                  std::move(message.body)};
}

}  // namespace

AmqpLink::State AmqpLink::open(const Address& address) {
  State state(amqp_new_connection(), amqp_destroy_connection);
  amqp_socket_t* socket = address.uses_tls ? amqp_ssl_socket_new(state.get()) : amqp_tcp_socket_new(state.get());
  if (address.uses_tls && !prepare_tls_socket(socket, address)) throw connect_error(address, AMQP_STATUS_SSL_ERROR);
  const int status = amqp_socket_open_noblock(socket, address.host.c_str(), address.port, &connect_time);
  if (status != AMQP_STATUS_OK) throw connect_error(address, status);
  return state;
}

AmqpLink::AmqpLink(const Address& address, const std::string& name, std::chrono::seconds heartbeat)
    : peer_(address.host_and_port()), state_(open(address)) {
  log_in(address, name, heartbeat);
  json::object broker = to_json(*amqp_get_server_properties(state()));
  is_to_leveret_ = broker["product"] == "Leveret";
  if (json::object* capabilities = broker["capabilities"].if_object()) capabilities_ = std::move(*capabilities);
  largest_body_frame_ = static_cast<std::size_t>(amqp_get_frame_max(state())) - frame_overhead;
  check(amqp_tune_connection(state(), amqp_get_channel_max(state()), largest_received_frame,
                             amqp_get_heartbeat(state())));
  amqp_set_rpc_timeout(state(), &reply_time);
  amqp_channel_open(state(), channel);
  check_reply();
}

void AmqpLink::log_in(const Address& address, const std::string& name, std::chrono::seconds heartbeat) {
  const json::object client{{"product", "leveretctl"},
                            {"version", version},
                            {"connection_name", name},
                            {"capabilities", {{"consumer_cancel_notify", true}, {"connection.blocked", true}}}};
  FieldEncoder encoder;
  const amqp_table_t properties = encoder.table(client);
  // EXTERNAL reads only the first of the two texts, which brokers ignore in favour of the certificate.
  const amqp_rpc_reply_t reply = amqp_login_with_properties(
      state(), address.vhost.c_str(), 0, frame_max, static_cast<int>(heartbeat.count()), &properties,
      address.has_only_certificate() ? AMQP_SASL_METHOD_EXTERNAL : AMQP_SASL_METHOD_PLAIN, address.user.c_str(),
      address.password_or_default());
  check_certificate_was_accepted(address);
  if (address.has_only_certificate() && reply.library_error == AMQP_STATUS_BROKER_UNSUPPORTED_SASL_METHOD)
    throw LinkError(
        peer_ + " offers no login by certificate, or no user has its common name; put a user and password in --uri",
        true);
  try {
    check(reply);
  } catch (const LinkError& error) {
    if (error.code == 0) throw;
    throw LinkError(fmt::format("{}: {}", peer_, error.what()), error.is_refusal, error.code);
  }
}

// The broker answers a close only after it has taken every acknowledgement.
AmqpLink::~AmqpLink() {
  amqp_set_rpc_timeout(state(), &close_time);
  if (!is_broken_) amqp_connection_close(state(), AMQP_REPLY_SUCCESS);
}

json::object AmqpLink::server_properties(const Address& address) {
  const State state = open(address);
  amqp_frame_t frame{};
  amqp_send_header(state.get());
  const int status = amqp_simple_wait_frame_noblock(state.get(), &frame, &connect_time);
  check_certificate_was_accepted(address);
  if (status != AMQP_STATUS_OK || frame.frame_type != AMQP_FRAME_METHOD ||
      frame.payload.method.id != AMQP_CONNECTION_START_METHOD) {
    // The HTTP port is not guessed, since the usual one may be another broker's.
    throw LinkError(fmt::format("{} does not speak {}, or its cluster has no leader; give --api {}://HOST:PORT",
                                address.host_and_port(), address.scheme(), address.uses_tls ? "https" : "http"));
  }
  return to_json(static_cast<amqp_connection_start_t*>(frame.payload.method.decoded)->server_properties);
}

void AmqpLink::declare_queue(const std::string& queue, bool durable, const json::object& arguments) {
  FieldEncoder encoder;
  amqp_queue_declare(state(), channel, short_string(queue), 0, durable ? 1 : 0, 0, 0, encoder.table(arguments));
  check_reply();
}

std::string AmqpLink::declare_own_queue(const json::object& arguments) {
  FieldEncoder encoder;
  const auto* declared = amqp_queue_declare(state(), channel, amqp_empty_bytes, 0, 0, 1, 0, encoder.table(arguments));
  check_reply();
  return std::string(view_of(declared->queue));
}

AmqpLink::QueueCounts AmqpLink::inspect_queue(const std::string& queue) {
  amqp_maybe_release_buffers(state());
  const auto* found = amqp_queue_declare(state(), channel, short_string(queue), 1, 0, 0, 0, amqp_empty_table);
  check_reply();
  return {found->message_count, found->consumer_count};
}

void AmqpLink::inspect_exchange(const std::string& exchange) {
  amqp_exchange_declare(state(), channel, short_string(exchange), bytes_of("direct"), 1, 0, 0, 0, amqp_empty_table);
  check_reply();
}

void AmqpLink::delete_queue(const std::string& queue) {
  amqp_queue_delete(state(), channel, short_string(queue), 0, 0);
  check_reply();
}

void AmqpLink::bind(const std::string& queue, const std::string& exchange, const std::string& key,
                    const json::object& arguments) {
  FieldEncoder encoder;
  amqp_queue_bind(state(), channel, short_string(queue), short_string(exchange), short_string(key),
                  encoder.table(arguments));
  check_reply();
}

void AmqpLink::unbind(const std::string& queue, const std::string& exchange, const std::string& key) {
  amqp_queue_unbind(state(), channel, short_string(queue), short_string(exchange), short_string(key), amqp_empty_table);
  check_reply();
}

void AmqpLink::declare_cache(const std::string& exchange, bool durable, const json::object& arguments) {
  FieldEncoder encoder;
  amqp_exchange_declare(state(), channel, short_string(exchange), bytes_of("x-lvc"), 0, durable ? 1 : 0, 0, 0,
                        encoder.table(arguments));
  check_reply();
}

void AmqpLink::subscribe(const std::string& exchange, const std::string& key, const json::object& queue_arguments,
                         const json::object& binding_arguments) {
  const std::string queue = declare_own_queue(queue_arguments);
  bind(queue, exchange, key, binding_arguments);
  consume_without_acknowledging(queue);
}

void AmqpLink::consume_without_acknowledging(std::string_view queue) {
  amqp_basic_consume(state(), channel, short_string(queue), amqp_empty_bytes, 0, 1, 0, amqp_empty_table);
  check_reply();
}

std::string AmqpLink::consume(const std::string& queue, std::uint16_t prefetch_count, const json::object& arguments,
                              std::optional<std::string_view> timestamp) {
  amqp_basic_qos(state(), channel, 0, prefetch_count, 0);
  check_reply();
  return start_consumer(queue, arguments, timestamp);
}

std::optional<std::string> AmqpLink::consume_paused(const std::string& queue) {
  if (!has_capability("paused_consumers")) return std::nullopt;
  return start_consumer(queue, {{"x-paused", true}});
}

std::string AmqpLink::start_consumer(const std::string& queue, const json::object& arguments,
                                     std::optional<std::string_view> timestamp) {
  FieldEncoder encoder;
  const auto* started = amqp_basic_consume(state(), channel, short_string(queue), amqp_empty_bytes, 0, 0, 0,
                                           encoder.table(arguments, timestamp));
  check_reply();
  return std::string(view_of(started->consumer_tag));
}

void AmqpLink::cancel(const std::string& consumer_tag) {
  amqp_basic_cancel(state(), channel, bytes_of(consumer_tag));
  check_reply();
}

std::optional<Delivery> AmqpLink::get(const std::string& queue) { return decoded(get_raw(queue)); }

std::optional<RawDelivery> AmqpLink::get_raw(const std::string& queue) {
  amqp_maybe_release_buffers(state());
  const amqp_rpc_reply_t answer = amqp_basic_get(state(), channel, short_string(queue), 0);
  check(answer);
  if (answer.reply.id != AMQP_BASIC_GET_OK_METHOD) return std::nullopt;
  const auto& got = *static_cast<amqp_basic_get_ok_t*>(answer.reply.decoded);
  return RawDelivery{got.delivery_tag, got.redelivered != 0, read_content(got.exchange, got.routing_key)};
}

void AmqpLink::acknowledge(std::uint64_t tag) { check(amqp_basic_ack(state(), channel, tag, 0)); }

void AmqpLink::acknowledge_through(std::uint64_t tag) { check(amqp_basic_ack(state(), channel, tag, 1)); }

void AmqpLink::reject(std::uint64_t tag, bool requeue) {
  check(amqp_basic_reject(state(), channel, tag, requeue ? 1 : 0));
}

void AmqpLink::reject(std::uint64_t tag, bool requeue, std::string_view reason, std::string_view output) {
  if (!has_capability("reject_with_cause")) return reject(tag, requeue);
  const json::object headers{{"requeue", requeue},
                             {"x-failure-reason", reason},
                             {"x-failure-output", output},
                             {"x-failure-time", std::time(nullptr)}};
  FieldEncoder encoder;
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_HEADERS_FLAG;
  properties.headers = encoder.table(headers, "x-failure-time");
  publish({"amq.leveret.reject", std::to_string(tag)}, {}, properties);
}

void AmqpLink::requeue_untried(std::uint64_t tag) { check(amqp_basic_nack(state(), channel, tag, 0, 1)); }

void AmqpLink::use_confirms(Listener listener) {
  amqp_confirm_select(state(), channel);
  check_reply();
  uses_confirms_ = true;
  listener_ = std::move(listener);
}

void AmqpLink::publish(const Destination& destination, std::string_view body, const json::object& properties) {
  FieldEncoder encoder;
  publish(destination, body, encoder.properties(properties));
}

std::uint64_t AmqpLink::publish_raw(const Destination& destination, std::string_view body,
                                    std::string_view properties) {
  publish(destination, body, DecodedProperties(properties).get());
  return receipts_.published;
}

void AmqpLink::publish(const Destination& destination, std::string_view body, amqp_basic_properties_t properties) {
  amqp_basic_publish_t method{0, short_string(destination.exchange), short_string(destination.routing_key),
                              destination.mandatory ? 1 : 0, 0};
  if (body.size() <= largest_body_frame_) {
    check(amqp_basic_publish(state(), channel, method.exchange, method.routing_key, method.mandatory, 0, &properties,
                             bytes_of(body)));
  } else {
    // rabbitmq-c would cut the body at the size that it receives, and not at the agreed one.
    check(amqp_send_method(state(), channel, AMQP_BASIC_PUBLISH_METHOD, &method));
    const amqp_frame_t header{AMQP_FRAME_HEADER, channel, {.properties = {AMQP_BASIC_CLASS, body.size(), &properties}}};
    check(amqp_send_frame(state(), &header));
    for (std::size_t sent = 0; sent < body.size(); sent += largest_body_frame_) {
      const amqp_frame_t part{
          AMQP_FRAME_BODY, channel, {.body_fragment = bytes_of(body.substr(sent, largest_body_frame_))}};
      check(amqp_send_frame(state(), &part));
    }
  }
  if (uses_confirms_) unconfirmed_.insert(unconfirmed_.end(), ++receipts_.published);
}

// It wakes each second, since heartbeats are sent and checked only while receiving.
const AmqpLink::Receipts& AmqpLink::await_confirms(std::uint64_t most_unconfirmed) {
  for (std::ignore = receive(); unconfirmed_.size() > most_unconfirmed; std::ignore = receive())
    wait_for_input({descriptor()}, Clock::now() + std::chrono::seconds(1));
  return receipts_;
}

std::optional<Delivery> AmqpLink::receive() { return decoded(receive_raw()); }

std::optional<RawDelivery> AmqpLink::receive_raw() {
  while (true) {
    amqp_maybe_release_buffers(state());
    amqp_frame_t frame{};
    const timeval no_time{};
    const int status = amqp_simple_wait_frame_noblock(state(), &frame, &no_time);
    if (status == AMQP_STATUS_TIMEOUT) return std::nullopt;
    check(status);
    if (frame.frame_type != AMQP_FRAME_METHOD) continue;
    if (frame.payload.method.id == AMQP_BASIC_DELIVER_METHOD) {
      const auto& deliver = *static_cast<amqp_basic_deliver_t*>(frame.payload.method.decoded);
      return RawDelivery{deliver.delivery_tag, deliver.redelivered != 0,
                         read_content(deliver.exchange, deliver.routing_key)};
    }
    handle(frame.payload.method);
  }
}

std::optional<Delivery> AmqpLink::await_delivery(Clock::time_point deadline) { return decoded(await_raw(deadline)); }

std::optional<RawDelivery> AmqpLink::await_raw(Clock::time_point deadline) {
  while (!is_stop_requested()) {
    if (auto delivery = receive_raw(); delivery || Clock::now() >= deadline) return delivery;
    wait_for_input({descriptor(), stop_descriptor()}, deadline);
  }
  return std::nullopt;
}

// This avoids amqp_read_message(), which fails on a header with an empty name.
RawMessage AmqpLink::read_content(amqp_bytes_t exchange, amqp_bytes_t routing_key) {
  RawMessage message{std::string(view_of(exchange)), std::string(view_of(routing_key))};
  for (std::optional<std::uint64_t> size; !size || message.body.size() < *size;) {
    amqp_frame_t frame{};
    check(amqp_simple_wait_frame(state(), &frame));
    if (frame.frame_type == AMQP_FRAME_METHOD) {
      handle(frame.payload.method);
    } else if (frame.frame_type == AMQP_FRAME_HEADER) {
      size = frame.payload.properties.body_size;
      message.properties = view_of(frame.payload.properties.raw);
    } else {
      message.body += view_of(frame.payload.body_fragment);
    }
  }
  return message;
}

void AmqpLink::handle(const amqp_method_t& method) {
  switch (method.id) {
    case AMQP_BASIC_ACK_METHOD: {
      const auto& ack = *static_cast<amqp_basic_ack_t*>(method.decoded);
      return confirm(ack.delivery_tag, ack.multiple != 0, false);
    }
    case AMQP_BASIC_NACK_METHOD: {
      const auto& nack = *static_cast<amqp_basic_nack_t*>(method.decoded);
      return confirm(nack.delivery_tag, nack.multiple != 0, true);
    }
    case AMQP_BASIC_RETURN_METHOD: {
      ++receipts_.returned;
      const auto& returned = *static_cast<amqp_basic_return_t*>(method.decoded);
      if (listener_.on_return) listener_.on_return(read_content(returned.exchange, returned.routing_key));
      return;
    }
    case AMQP_BASIC_CANCEL_METHOD:
      throw LinkError("the broker has cancelled the consumer, as it does when a queue is deleted");
    case AMQP_CONNECTION_BLOCKED_METHOD:
      return report(fmt::format("the broker holds up publishing: {}",
                                view_of(static_cast<amqp_connection_blocked_t*>(method.decoded)->reason)));
    case AMQP_CHANNEL_CLOSE_METHOD: {
      const auto& close = *static_cast<amqp_channel_close_t*>(method.decoded);
      throw LinkError(std::string(view_of(close.reply_text)), true, close.reply_code);
    }
    case AMQP_CONNECTION_CLOSE_METHOD: {
      const auto& close = *static_cast<amqp_connection_close_t*>(method.decoded);
      amqp_connection_close_ok_t agreed{};
      amqp_send_method(state(), 0, AMQP_CONNECTION_CLOSE_OK_METHOD, &agreed);
      is_broken_ = true;
      throw LinkError(std::string(view_of(close.reply_text)), close.reply_code != AMQP_CONNECTION_FORCED,
                      close.reply_code);
    }
    default: return;
  }
}

void AmqpLink::confirm(std::uint64_t tag, bool multiple, bool refused) {
  auto next = unconfirmed_.lower_bound(multiple ? 0 : tag);
  for (; next != unconfirmed_.end() && *next <= tag; next = unconfirmed_.erase(next)) {
    if (refused) ++receipts_.refused;
    if (listener_.on_confirm) listener_.on_confirm(*next, refused);
  }
}

void AmqpLink::check(int status) {
  if (status == AMQP_STATUS_OK) return;
  is_broken_ = true;
  throw LinkError(fmt::format("the connection to {} has failed: {}", peer_, amqp_error_string2(status)));
}

void AmqpLink::check(const amqp_rpc_reply_t& reply) {
  if (reply.reply_type == AMQP_RESPONSE_LIBRARY_EXCEPTION) check(reply.library_error);
  if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION) handle(reply.reply);
}

}  // namespace leveret::ctl
