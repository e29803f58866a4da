#include "tools/leveretctl/moving/queue_reader.h"

#include <fmt/format.h>
#include <random>

#include "tools/leveretctl/moving/headers.h"
#include "tools/leveretctl/moving/probes.h"

namespace leveret::ctl {
namespace {

// How long nothing must have come before the queue is asked whether it is empty.
constexpr std::chrono::milliseconds look_interval{100};
// How long a queue may take to answer an acknowledgement with the next delivery.
constexpr std::chrono::seconds delivery_time{1};
constexpr std::chrono::milliseconds own_queue_expiry = std::chrono::hours(1);

std::runtime_error not_a_stream(const std::string& queue) {
  return std::runtime_error(fmt::format("queue '{}' is not a stream", queue));
}

}  // namespace

void Source::use_own_queue() {
  std::random_device random;
  queue = fmt::format("leveretctl.shovel.{:08x}{:08x}", random(), random());
  queue_arguments = {{"x-queue-type", "classic"}, {"x-expires", own_queue_expiry.count()}};
  is_own_queue = true;
  may_consume = true;
}

QueueReader::QueueReader(Source source, std::string connection_name)
    : source_(std::move(source)), connection_name_(std::move(connection_name)), remaining_(source_.most_messages) {
  connect();
}

void QueueReader::connect() {
  brokers_.connect([this](const Address& address) {
    session_.reset();
    connect_to(address);
  });
  is_first_connection_ = false;
  outage_.end();
}

void QueueReader::connect_to(const Address& address) {
  if (source_.exchange) require_exchange(address, *source_.exchange);
  if (source_.queue_arguments) declare_queue_if_absent(address, source_.queue, *source_.queue_arguments);
  if (!source_.may_consume) {
    require_queue(address, source_.queue);
    if (source_.stream_start && !may_be_stream(address, source_.queue)) throw not_a_stream(source_.queue);
    source_.may_consume = source_.stream_start || is_auto_delete(address, source_.queue) == Answer::no;
  }
  Session& session = session_.emplace(address, connection_name_);
  for (const std::string& key : source_.keys) session.link.bind(source_.queue, source_.exchange.value_or(""), key);
  if (source_.is_backlog_only && !source_.stream_start) {
    // Acknowledgements may have been lost with the last connection, so the backlog is counted again. It only grows,
    // since the queue may not have taken that connection's deliveries back yet.
    const std::uint64_t ready = session.link.inspect_queue(source_.queue).ready;
    remaining_ =
        std::min(source_.most_messages - acknowledged_, std::max(ready, is_first_connection_ ? 0 : remaining_));
  } else if (source_.is_backlog_only && is_first_connection_) {
    if (const auto last = last_in_stream(address, source_.queue)) {
      last_offset_ = header_of(*last, stream_offset_field).as_integer();
    } else {
      remaining_ = 0;
    }
  }
  session.limit = remaining_;
  session.last_acknowledged = Clock::now();
  session.prefetch = std::min(source_.prefetch, remaining_);
  session.next_look = Clock::now() + (*source_.may_consume ? look_interval : Clock::duration());
  if (!*source_.may_consume || remaining_ == 0) return;
  const StreamReading reading{source_.stream_start};
  session.consumer = session.link.consume(source_.queue, static_cast<std::uint16_t>(session.prefetch),
                                          reading.consumer_arguments(), reading.timestamp_argument());
}

std::optional<RawDelivery> QueueReader::next() {
  if (!session_) {
    has_ended_ |= is_stopping_;
    return std::nullopt;
  }
  try {
    auto& session = *session_;
    auto delivery = source_.may_consume == true ? next_by_consumer(session) : next_by_get(session);
    if (!delivery) return std::nullopt;
    session.received = delivery->tag;
    if (source_.stream_start) {
      const auto offset = header_of(delivery->message, stream_offset_field).as_integer();
      if (!offset) throw not_a_stream(source_.queue);
      source_.stream_start = StreamStart{*offset + 1};
      if (last_offset_ && offset >= last_offset_) stop();
    }
    return delivery;
  } catch (const LinkError& error) {
    lose(error);
    return std::nullopt;
  }
}

std::optional<RawDelivery> QueueReader::next_by_get(Session& session) {
  std::ignore = session.link.receive_raw();
  has_ended_ |= is_stopping_ || session.received == session.limit;
  if (has_ended_ || session.received - session.acknowledged >= session.prefetch || Clock::now() < session.next_look)
    return std::nullopt;
  auto delivery = session.link.get_raw(source_.queue);
  if (delivery) return delivery;
  has_ended_ = source_.is_backlog_only;
  session.next_look = Clock::now() + look_interval;
  return std::nullopt;
}

std::optional<RawDelivery> QueueReader::next_by_consumer(Session& session) {
  auto delivery = session.link.receive_raw();
  if (delivery) session.next_look = Clock::now() + look_interval;
  if (session.consumer && !delivery && has_had_enough(session)) {
    session.link.cancel(*session.consumer);
    session.consumer.reset();
    delivery = session.link.receive_raw();
  }
  has_ended_ = !delivery && !session.consumer;
  return delivery;
}

// Messages may also expire, or go to another consumer, and so a backlog can end early.
bool QueueReader::has_had_enough(Session& session) const {
  if (session.received >= session.limit || Clock::now() >= session.cancel_by) return true;
  if (!source_.is_backlog_only || Clock::now() < session.next_look) return false;
  session.next_look = Clock::now() + look_interval;
  if (!source_.stream_start) return session.link.inspect_queue(source_.queue).ready == 0;
  const json::value& next = source_.stream_start->value;
  return next == "next" || (!source_.stream_start->is_timestamp && next.is_int64() && next.get_int64() > last_offset_);
}

// RabbitMQ counts an attempt for a delivery that is on its way to a consumer when that is cancelled. So
// acknowledgements stop first, and the cancel waits for the deliveries that the earlier ones have made room for.
void QueueReader::stop() {
  if (std::exchange(is_stopping_, true) || !session_) return;
  session_->limit = std::min(session_->limit, session_->acknowledged + session_->prefetch);
  session_->cancel_by = source_.stream_start ? Clock::now() : session_->last_acknowledged + delivery_time;
}

void QueueReader::settle(const std::vector<std::uint64_t>& tags) {
  if (!session_) return;
  session_->settled.insert(tags.begin(), tags.end());
  try {
    acknowledge_settled(*session_);
  } catch (const LinkError& error) {
    lose(error);
  }
}

// An acknowledgement makes room for another delivery. So the last ones wait until the consumer is cancelled.
void QueueReader::acknowledge_settled(Session& session) {
  const std::uint64_t most = session.consumer ? session.limit - session.prefetch : no_limit;
  std::uint64_t tag = session.acknowledged;
  while (tag < most && session.settled.erase(tag + 1) == 1) ++tag;
  if (tag == session.acknowledged) return;
  session.link.acknowledge_through(tag);
  if (remaining_ != no_limit) remaining_ -= tag - session.acknowledged;
  acknowledged_ += tag - session.acknowledged;
  session.acknowledged = tag;
  session.last_acknowledged = Clock::now();
}

// The queue takes back what was not acknowledged, so the end has not come after all.
void QueueReader::lose(const LinkError& error) {
  session_.reset();
  has_ended_ = is_stopping_;
  outage_.begin(error.what(), error.code == AMQP_ACCESS_REFUSED || error.code == AMQP_NOT_IMPLEMENTED);
}

void QueueReader::reconnect_if_due() {
  if (session_ || is_stopping_ || !outage_.is_retry_due()) return;
  try {
    connect();
  } catch (const LinkError& error) {
    lose(error);
  }
}

void QueueReader::close() {
  if (!session_) return;
  AmqpLink& link = session_->link;
  try {
    if (session_->consumer) link.cancel(*session_->consumer);
    for (const std::uint64_t tag : session_->settled) link.acknowledge(tag);
    if (source_.is_own_queue) {
      for (const std::string& key : source_.keys) link.unbind(source_.queue, source_.exchange.value_or(""), key);
      const std::uint64_t left = link.inspect_queue(source_.queue).ready + session_->received - session_->acknowledged -
                                 session_->settled.size();
      if (left == 0) {
        link.delete_queue(source_.queue);
      } else {
        report(fmt::format("{} messages are left in queue '{}', which expires in an hour", left, source_.queue));
      }
    }
  } catch (const LinkError& error) {
    report(error.what());
  }
  session_.reset();
}

}  // namespace leveret::ctl
