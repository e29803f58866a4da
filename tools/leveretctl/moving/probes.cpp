#include "tools/leveretctl/moving/probes.h"

#include <fmt/format.h>

#include "tools/leveretctl/moving/outage.h"
#include "tools/leveretctl/stream_reading.h"

namespace leveret::ctl {
namespace {

// Returns the broker's refusal of what `attempt` does. A failure to connect is thrown.
std::optional<LinkError> refusal_of(const Address& broker, const std::function<void(AmqpLink&)>& attempt) {
  AmqpLink link(broker);
  try {
    attempt(link);
  } catch (const LinkError& error) {
    if (!error.is_refusal) throw;
    return error;
  }
  return std::nullopt;
}

void throw_if_absent(const Address& broker, const std::function<void(AmqpLink&)>& inspect) {
  const std::optional<LinkError> refusal = refusal_of(broker, inspect);
  if (refusal && refusal->code == AMQP_NOT_FOUND)
    throw LinkError(refusal->what() + (" at " + broker.host_and_port()), true, refusal->code);
}

// A refused redeclaration names the first setting that differs: the type, then the flags, and then the arguments.
// Returns that name, an empty one if none differs, or nullopt if the broker does not say.
std::optional<std::string> first_difference(const Address& broker,
                                            const std::function<void(AmqpLink&, bool durable)>& redeclare) {
  constexpr std::string_view lead = "inequivalent arg '";
  for (const bool durable : {true, false}) {
    const auto refusal = refusal_of(broker, [&](AmqpLink& link) { redeclare(link, durable); });
    if (!refusal) return "";
    std::string_view text = refusal->what();
    if (refusal->code != AMQP_PRECONDITION_FAILED || text.find(lead) == std::string_view::npos) break;
    text.remove_prefix(text.find(lead) + lead.size());
    if (!text.starts_with("durable'")) return std::string(text.substr(0, text.find('\'')));
  }
  return std::nullopt;
}

std::optional<std::string> difference_from_plain_queue(const Address& broker, const std::string& queue) {
  return first_difference(broker, [&](AmqpLink& link, bool durable) { link.declare_queue(queue, durable, {}); });
}

}  // namespace

Answer is_impersonator(const Address& broker) {
  const auto refusal = refusal_of(broker, [&](AmqpLink& link) {
    link.use_confirms();
    link.publish({.mandatory = true}, "", json::object{{"user_id", "leveretctl probe"}});
    const Clock::time_point deadline = Clock::now() + std::chrono::seconds(10);
    for (std::ignore = link.receive(); link.unconfirmed_count() > 0; std::ignore = link.receive()) {
      if (Clock::now() >= deadline) throw LinkError(broker.host_and_port() + " does not confirm messages");
      wait_for_input({link.descriptor()}, deadline);
    }
  });
  // Leveret checks the user_id before the limits.
  if (!refusal || is_at_limit(*refusal)) return Answer::yes;
  return refusal->code == AMQP_PRECONDITION_FAILED ? Answer::no : Answer::unknown;
}

void require_queue(const Address& broker, const std::string& queue) {
  throw_if_absent(broker, [&](AmqpLink& link) { link.inspect_queue(queue); });
}

void require_exchange(const Address& broker, const std::string& exchange) {
  if (!exchange.empty()) throw_if_absent(broker, [&](AmqpLink& link) { link.inspect_exchange(exchange); });
}

void declare_queue_if_absent(const Address& broker, const std::string& queue, const json::object& arguments) {
  const auto refusal = refusal_of(broker, [&](AmqpLink& link) { link.inspect_queue(queue); });
  if (refusal && refusal->code == AMQP_NOT_FOUND) AmqpLink(broker).declare_queue(queue, true, arguments);
}

Answer is_auto_delete(const Address& broker, const std::string& queue) {
  const auto difference = difference_from_plain_queue(broker, queue);
  if (!difference) return Answer::unknown;
  return *difference == "auto_delete" ? Answer::yes : Answer::no;
}

bool may_be_stream(const Address& broker, const std::string& queue) {
  const auto redeclare = [&](AmqpLink& link, bool durable) {
    link.declare_queue(queue, durable, {{"x-queue-type", "stream"}});
  };
  return is_auto_delete(broker, queue) != Answer::yes && first_difference(broker, redeclare) != "x-queue-type";
}

bool is_known_to_conflate(const Address& broker, const std::string& queue) {
  return difference_from_plain_queue(broker, queue) == "x-conflate";
}

Answer cache_matches_topics(const Address& broker, const std::string& exchange) {
  require_exchange(broker, exchange);
  const auto difference = first_difference(
      broker, [&](AmqpLink& link, bool durable) { link.declare_cache(exchange, durable, {{"x-lvc-match", "topic"}}); });
  if (difference == "type")
    throw std::runtime_error(fmt::format("exchange '{}' at {} is not of type x-lvc", exchange, broker.host_and_port()));
  if (difference == "x-lvc-match") return Answer::no;
  return difference && (difference->empty() || difference->starts_with("x-lvc-")) ? Answer::yes : Answer::unknown;
}

// RabbitMQ answers "last" with a whole chunk whose end it does not mark. Its count of a stream is seconds old, so a
// zero proves nothing. No delivery is acknowledged, since that would remove it from a queue that is not a stream.
std::optional<RawMessage> last_in_stream(const Address& broker, const std::string& stream) {
  using namespace std::chrono_literals;
  constexpr std::uint16_t most_in_chunk = 65535;
  AmqpLink link(broker);
  const bool has_messages = link.inspect_queue(stream).ready > 0;
  link.consume(stream, most_in_chunk, {{stream_offset_field, "last"}});
  auto delivery = link.await_raw(Clock::now() + (has_messages ? 10s : 2s));
  if (!delivery && has_messages && !is_stop_requested())
    throw LinkError(fmt::format("stream '{}' has messages, but has given none for 10 s", stream));
  const Clock::time_point deadline = Clock::now() + 2s;
  std::optional<RawMessage> last;
  for (; delivery && Clock::now() < deadline; delivery = link.await_raw(Clock::now() + 250ms))
    last = std::move(delivery->message);
  return last;
}

}  // namespace leveret::ctl
