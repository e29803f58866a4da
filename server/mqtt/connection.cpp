#include "server/mqtt/connection.h"

#include "server/base/log.h"
#include "server/base/operation.h"

namespace leveret::mqtt {
namespace {

constexpr std::chrono::seconds handshake_time{10};
constexpr std::chrono::seconds closing_time{5};

}  // namespace

Connection::Parts::Parts(ConnectionContext& context)
    : traffic(context.access->host(), context.dialect.version == Version::v5 ? "mqtt50" : "mqtt311"),
      publishing(context, traffic),
      delivering(std::make_unique<Delivering>(context, traffic)),
      subscribing(std::make_unique<Subscribing>(context, *delivering)) {}

Connection::Connection(Service& service, Transport& transport, Peer peer, bool uses_websocket)
    : ServedConnection(service.broker(), service.settings().connections),
      context_(service, transport, *this, std::move(peer), uses_websocket) {
  broker().scheduler().timers().arm(deadline_, broker().now() + handshake_time);
}

Connection::~Connection() {
  const Operation operation(broker().scheduler());
  close_reason_.reset();
  finish();
}

ConnectionDetails Connection::details() const {
  return {.protocol = context_.protocol(),
          .is_waiting_to_publish = PublishGate::Waiter::is_linked(),
          .frame_max = largest_publish(broker().limits()),
          .heartbeat = context_.keep_alive,
          .unacknowledged = context_.session != nullptr ? context_.session->in_flight().size() : 0};
}

// Output that waits for a sync is still to come.
Connection::State Connection::state() const {
  if (phase_ == Phase::dead) return State::dead;
  return phase_ == Phase::finished && context_.outbox.empty() ? State::finished : State::running;
}

void Connection::receive(std::string_view bytes) {
  last_heard_ = broker().now();
  count_received(bytes.size());
  slice_ = broker().scheduler().start_slice(broker().limits().work_per_slice);
  unread_.receive(bytes, is_blocked_, [this](std::string_view input) { return process(input); });
  after_packets();
}

void Connection::resume() {
  if (is_blocked_ || (phase_ == Phase::open && (close_reason_ || is_subscribing()))) {
    if (std::exchange(is_blocked_, false) && !context_.outbox.is_overflowing()) last_heard_ = broker().now();
    slice_ = broker().scheduler().start_slice(broker().limits().work_per_slice);
    unread_.offer_again([this](std::string_view input) { return process(input); });
    after_packets();
  } else if (phase_ == Phase::closing) {
    after_packets();
  }
}

void Connection::after_packets() {
  if (!parts_) return;
  const Operation operation(broker().scheduler());
  parts_->publishing.flush();
  if (parts_->delivering) parts_->delivering->wake();
  if (phase_ == Phase::closing && parts_->publishing.unconfirmed() == 0) finish();
}

void Connection::sent(std::size_t count) {
  context_.outbox.consume(count);
  count_sent(count);
  if (phase_ == Phase::open) {
    const Operation operation(broker().scheduler());
    parts_->delivering->wake();
  }
  if (!is_blocked_ || count == 0) return;
  // While a client is blocked by its own unread answers, reading them is the only sign of life that it can give.
  last_heard_ = broker().now();
  context_.transport.wake();
}

std::size_t Connection::process(std::string_view input) {
  std::string_view rest = input;
  while (phase_ <= Phase::open) {
    const Operation operation(broker().scheduler());
    const EventSink::ActorScope acting(broker().events(), context_.actor);
    if (!take_next(rest)) return input.size() - rest.size();
  }
  return input.size();
}

bool Connection::take_next(std::string_view& input) {
  if (close_reason_) {
    fail(*close_reason_);
    return true;
  }
  if (is_subscribing()) parts_->subscribing->advance(slice_);
  const Packet packet = Packet::parse(input);
  unread_.set_needed(packet.size);
  if (packet.status == Packet::Status::lacks_length) return false;
  MaybeFailure refusal = check_header(packet);
  if (!refusal) {
    is_blocked_ = must_block(packet);
    if (is_blocked_) return false;
    has_passed_gate_ = packet.status != Packet::Status::complete;
    if (has_passed_gate_) return false;
    if (packet.type == PacketType::publish) {
      refusal = parts_->publishing.take_publishes(input, slice_);
    } else {
      refusal = phase_ == Phase::handshake ? connect(packet) : handle(packet);
      if (!is_blocked_) input.remove_prefix(packet.size);
    }
  }
  if (refusal) fail(std::move(*refusal));
  return !is_blocked_;
}

// This needs only the fixed header, so that a packet past a limit is refused before it has come.
MaybeFailure Connection::check_header(const Packet& packet) const {
  if (packet.status == Packet::Status::malformed)
    return failure(Reason::malformed_packet, "a packet's length has more than four bytes");
  if (packet.has_padded_length && context_.dialect.version == Version::v5)
    return failure(Reason::malformed_packet, "a packet's length is padded");
  if (phase_ == Phase::handshake && packet.type != PacketType::connect)
    return failure(Reason::protocol_error, "it did not open with MQTT's CONNECT");
  const bool is_publish = packet.type == PacketType::publish;
  if (packet.type == PacketType::reserved || (!is_publish && packet.flags != fixed_flags(packet.type)))
    return failure(Reason::malformed_packet, "invalid {}: its first byte is wrong", name_of(packet.type));
  std::size_t limit = largest_publish(broker().limits());
  if (!is_publish) limit = phase_ == Phase::handshake ? largest_request : std::min(limit, largest_request);
  if (packet.size <= limit) return std::nullopt;
  return failure(Reason::packet_too_large, "a {} of {} bytes is larger than the limit of {}", name_of(packet.type),
                 packet.size, limit);
}

// A PUBLISH passes the gate at its header, so that an alarm neither lets a large one in nor leaves one half read.
bool Connection::must_block(const Packet& next) {
  if (is_subscribing() && next.type != PacketType::pingreq) return true;
  if (context_.held_until > broker().now()) [[unlikely]] {
    broker().scheduler().timers().arm(end_of_hold_, context_.held_until);
    return true;
  }
  if (broker().is_stopping() || context_.outbox.is_overflowing()) return true;
  if (!slice_.take_step()) {
    context_.transport.wake();
    return true;
  }
  if (next.type != PacketType::publish) return false;
  if (parts_->publishing.is_full()) {
    broker().store().await(*this);
    return true;
  }
  if (has_passed_gate_ || context_.may_publish(next.size)) return false;
  broker().gate().await(*this);
  return true;
}

MaybeFailure Connection::connect(const Packet& packet) {
  if (auto refusal = handshake_.handle(packet)) return refusal;
  if (context_.session == nullptr) {
    is_blocked_ = true;
    broker().jobs().await(*this);
    if (broker().gate().is_flooded()) broker().store().await(*this);
    if (context_.held_until > broker().now()) broker().scheduler().timers().arm(end_of_hold_, context_.held_until);
    return std::nullopt;
  }
  phase_ = Phase::open;
  parts_ = std::make_unique<Parts>(context_);
  join_registry();
  parts_->subscribing->resume_session();
  context_.held_until = context_.access->host().quota().pacer.next_turn();
  watch_keep_alive();
  return std::nullopt;
}

MaybeFailure Connection::handle(const Packet& packet) {
  Acknowledgement answer;
  switch (packet.type) {
    case PacketType::puback:
    case PacketType::pubrec:
    case PacketType::pubcomp:
      if (auto refusal = answer.read(packet, context_.dialect.version)) return refusal;
      return parts_->delivering->handle(packet.type, answer);
    case PacketType::pubrel:
      if (auto refusal = answer.read(packet, context_.dialect.version)) return refusal;
      parts_->publishing.release(answer.id);
      return std::nullopt;
    case PacketType::subscribe:
    case PacketType::unsubscribe: return parts_->subscribing->start(packet);
    case PacketType::pingreq:
      if (auto refusal = PacketReader(packet.body).finish("PINGREQ")) return refusal;
      parts_->publishing.flush();
      write_pingresp(context_.outbox.back());
      return std::nullopt;
    case PacketType::disconnect: return disconnect(packet);
    default: return failure(Reason::protocol_error, "unexpected {} on an open connection", name_of(packet.type));
  }
}

MaybeFailure Connection::disconnect(const Packet& packet) {
  Disconnect request;
  if (auto refusal = request.read(packet, context_.dialect.version)) return refusal;
  if (request.session_expiry.value_or(0) > 0 && !context_.asked_for_expiry)
    return failure(Reason::protocol_error, "DISCONNECT cannot give an expiry to a session that had none");
  if (request.session_expiry) context_.session->set_expiry(*request.session_expiry);
  if (!request.wants_will) context_.session->discard_will();
  detach_session();
  return std::nullopt;
}

void Connection::watch_keep_alive() {
  const Milliseconds allowed = Milliseconds(context_.keep_alive) * 3 / 2;
  broker().scheduler().timers().arm(deadline_, allowed > Milliseconds::zero() ? last_heard_ + allowed : never);
}

void Connection::on_deadline() {
  if (phase_ != Phase::open) {
    if (phase_ == Phase::handshake)
      log::peer_warning("dropping {}: no handshake within {} s", context_.peer.address, handshake_time.count());
    finish();
    phase_ = Phase::dead;
    return;
  }
  // While the broker is not reading, the client's silence shows nothing. Any block but an alarm's soon ends, and what
  // the client sent before it hung up is then handled.
  if (is_blocked_ && !broker().gate().alarm_reason().empty() && context_.transport.has_peer_left())
    return fail(failure(Reason::keep_alive_timeout, "it hung up while it was blocked"));
  if (is_blocked_ && !context_.outbox.is_overflowing()) last_heard_ = broker().now();
  watch_keep_alive();
  if (deadline_.due() > broker().now()) return;
  fail(failure(Reason::keep_alive_timeout, "nothing came for one and a half times its keep-alive of {} s",
               context_.keep_alive.count()));
}

void Connection::fail(Failure why) {
  log::peer_warning("closing MQTT connection {}: {}", context_.peer.address, why.cause);
  close_reason_ = std::move(why);
  detach_session();
  if (!parts_ || parts_->publishing.unconfirmed() == 0) finish();
}

void Connection::close(const Failure& why) {
  if (phase_ > Phase::closing) return;
  if (phase_ == Phase::open) close_reason_ = why;
  finish();
}

void Connection::close_soon(Failure why) {
  if (!close_reason_) close_reason_ = std::move(why);
  context_.transport.wake();
}

void Connection::detach_session() {
  if (phase_ > Phase::open) return;
  const EventSink::ActorScope acting(broker().events(), context_.actor);
  phase_ = Phase::closing;
  is_blocked_ = false;
  broker().scheduler().timers().arm(deadline_, broker().now() + closing_time);
  context_.transport.wake();
  if (!parts_) return;
  parts_->subscribing.reset();
  parts_->delivering.reset();
  std::exchange(context_.session, nullptr)->detach();
}

void Connection::finish() {
  context_.transport.wake();
  if (phase_ > Phase::closing) return;
  detach_session();
  phase_ = Phase::finished;
  if (!parts_) {
    if (close_reason_) handshake_.refuse(*close_reason_);
    return;
  }
  const EventSink::ActorScope acting(broker().events(), context_.actor);
  parts_->publishing.flush();
  parts_.reset();
  leave_registry();
  if (close_reason_) write_disconnect(context_.outbox.back(), context_.dialect, *close_reason_);
}

}  // namespace leveret::mqtt
