#include "server/amqp/connection.h"

#include "server/base/log.h"
#include "server/base/operation.h"

namespace leveret {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

constexpr auto handshake_time = 10s;
constexpr auto closing_time = 5s;

// Clients that send this, such as Perl's AnyEvent::RabbitMQ, go on to speak 0-9-1.
constexpr std::string_view protocol_header_0_9{"AMQP\x01\x01\x00\x09", 8};

MethodId method_in(const Frame& frame) {
  return frame.type == FrameType::method ? Reader(frame.payload).integer<MethodId>() : 0;
}

// Whether the method can write messages without passing the publish gate: by dead-lettering, replay or tx.commit.
bool may_write_messages(MethodId id) {
  return id == BasicReject::id || id == BasicNack::id || id == QueueBind::id || id == ExchangeBind::id ||
         id == TxCommit::id;
}

}  // namespace

Connection::Connection(Broker& its_broker, Transport& transport, AmqpContext& amqp, Peer peer)
    : ServedConnection(its_broker, amqp.connections),
      context_(its_broker, amqp, transport, std::move(peer)),
      heartbeat_(context_,
                 [this] {
                   log::peer_warning("dropping {}: it missed its heartbeats", context_.peer.address);
                   enter(Phase::dead);
                 }),
      deadline_([this] {
        if (phase_ < Phase::open) {
          log::peer_warning("dropping {}: no handshake within {} s", context_.peer.address, handshake_time.count());
        }
        enter(Phase::dead);
      }) {
  broker().scheduler().timers().arm(deadline_, broker().now() + handshake_time);
}

Connection::~Connection() {
  const Operation operation(broker().scheduler());
  enter(Phase::dead);
}

void Connection::note_received(std::size_t count) {
  heartbeat_.note_received();
  read_ahead_.note_received(count);
  count_received(count);
}

void Connection::receive(std::string_view bytes) {
  note_received(bytes.size());
  slice_ = broker().scheduler().start_slice(broker().limits().work_per_slice);
  unread_.receive(bytes, is_blocked_, [this](std::string_view input) { return process(input); });
  after_frames();
}

void Connection::resume() {
  if (!std::exchange(is_blocked_, false)) return;
  if (told_blocked_ && broker().gate().alarm_reason().empty() && phase_ == Phase::open) {
    told_blocked_ = false;
    // A failed write would end the session with its publishes unread.
    if (!context_.transport.was_reset()) context_.outbox.send(0, ConnectionUnblocked{});
  }
  slice_ = broker().scheduler().start_slice(broker().limits().work_per_slice);
  unread_.offer_again([this](std::string_view input) { return process(input); });
  after_frames();
}

void Connection::after_frames() {
  channels_.flush();
  context_.is_reading = !is_blocked_ || context_.outbox.is_overflowing();
  read_ahead_.update(is_blocked_ && broker().gate().is_waiting_for_disk(), unread_.size());
  watch_alarm();
}

void Connection::sent(std::size_t count) {
  context_.outbox.consume(count);
  heartbeat_.note_sent();
  count_sent(count);
  while (!context_.stalled_by_outbox.empty() && !context_.outbox.is_congested()) {
    const Operation operation(broker().scheduler());
    take_first(context_.stalled_by_outbox).wake();
  }
  if (!is_blocked_ || count == 0) return;
  // While a client is blocked by its own unread replies, reading them is the only sign of life that it can give.
  heartbeat_.note_received();
  context_.transport.wake();
}

void Connection::shut_down(std::string_view reason) {
  if (phase_ == Phase::awaiting_header) return enter(Phase::dead);
  if (phase_ > Phase::open) return;
  send_close({refuse(ReplyCode::connection_forced, "{}", reason)});
}

std::size_t Connection::process(std::string_view input) {
  std::string_view rest = input.substr(phase_ == Phase::awaiting_header ? process_header(input) : 0);
  while (phase_ != Phase::awaiting_header) {
    if (phase_ >= Phase::finished) return input.size();
    Operation operation(broker().scheduler());
    // Some clients count frame_max as the payload alone, so a frame may be 8 bytes over it.
    const ParsedFrame parsed = parse_frame(rest, handshake_.tuning().frame_max);
    if (parsed.status == FrameStatus::incomplete) {
      unread_.set_needed(parsed.size);
      break;
    }
    if (parsed.status != FrameStatus::complete) {
      refuse_framing(parsed);
    } else if (must_block(parsed.frame)) {
      is_blocked_ = true;
      break;
    } else if (!take_publishes(rest)) {
      const EventSink::ActorScope acting(broker().events(), context_.actor);
      translate_and_handle(parsed.frame);
      if (std::exchange(context_.frame_is_unfinished, false)) {
        operation.end();
        block_on_unfinished_frame();
        break;
      }
      rest.remove_prefix(parsed.size);
    }
  }
  return input.size() - rest.size();
}

bool Connection::take_publishes(std::string_view& input) {
  if (phase_ != Phase::open) return false;
  const std::size_t size = input.size();
  if (const auto failure = channels_.take_publishes(input, handshake_.tuning().frame_max, slice_)) fail(*failure);
  return input.size() < size;
}

std::size_t Connection::process_header(std::string_view input) {
  unread_.set_needed(protocol_header.size());
  if (input.size() < protocol_header.size()) return 0;
  const std::string_view header = input.substr(0, protocol_header.size());
  if (old_dialect::is_protocol_header(header)) context_.outbox.use_old_dialect();
  if (header == protocol_header || header == protocol_header_0_9 || context_.outbox.uses_old_dialect()) {
    phase_ = Phase::handshake;
    handshake_.start();
  } else {
    log::peer_warning("dropping {}: it did not open with the AMQP 0-9-1 header", context_.peer.address);
    context_.outbox.back().append(protocol_header);
    enter(Phase::finished);
  }
  return protocol_header.size();
}

bool Connection::must_block(const Frame& frame) {
  if (context_.held_until > broker().now() && phase_ <= Phase::open) [[unlikely]] {
    broker().scheduler().timers().arm(end_of_hold_, context_.held_until);
    return true;
  }
  if (phase_ != Phase::open) return false;
  if (context_.broker.is_stopping()) return true;
  if (slice_.is_over()) {
    context_.transport.wake();
    return true;
  }
  if (context_.closing_jobs) [[unlikely]] {
    if (broker().jobs().is_any_running(*context_.closing_jobs)) {
      broker().jobs().await(*this);
      return true;
    }
    context_.closing_jobs.reset();
  }
  if (frame.type == FrameType::header && !broker().gate().is_open() && must_block_publish(frame)) return true;
  // A client may send many channels' headers before any of their bodies. A body does not wait for a memory alarm, since
  // it can leave memory only when it is whole.
  if (frame.type == FrameType::body && broker().gate().is_on(Alarm::disk_space)) {
    await_gate();
    return true;
  }
  // Long transactions that overlapped could keep the commit from ever being cut.
  if ((broker().gate().is_flooded() && (frame.type == FrameType::body || may_write_messages(method_in(frame)))) ||
      (broker().jobs().blocks_commit() && method_in(frame) == TxCommit::id)) {
    broker().store().await(*this);
    return true;
  }
  if (context_.outbox.is_overflowing()) return true;
  // A connection.close must not overtake the replies that its channels are waiting to send.
  if (frame.channel == 0) return frame.type == FrameType::method && context_.paused_channels > 0;
  return !channels_.select(frame.channel);
}

// A rejection with a cause waits as basic.reject does, and not for an alarm, which consumers must be able to end.
bool Connection::must_block_publish(const Frame& header) {
  if (const Channel* channel = channels_.find(header.channel);
      channel != nullptr && channel->publishing().expects_rejection()) {
    if (broker().gate().is_flooded()) broker().store().await(*this);
    return broker().gate().is_flooded();
  }
  Reader reader(header.payload);
  const std::uint64_t body_size =
      std::min<std::uint64_t>(ContentHeader::read(reader).body_size, broker().limits().max_message_bytes);
  if (context_.may_publish(header.payload.size() + body_size)) return false;
  await_gate();
  return true;
}

// The frame may be waiting for expiry or a job, which in turn may be waiting for the disk.
void Connection::block_on_unfinished_frame() {
  is_blocked_ = true;
  if (broker().gate().admits_expiry()) return context_.transport.wake();
  broker().store().await(*this);
  broker().jobs().await(*this);
}

void Connection::translate_and_handle(Frame frame) {
  if (!context_.outbox.uses_old_dialect() || frame.type != FrameType::method) return handle(frame);
  Buffer scratch;
  frame.payload = old_dialect::modernise(frame.payload, scratch);
  handle(frame);
}

void Connection::handle(const Frame& frame) {
  if (frame.channel == 0) return handle_connection_frame(frame);
  if (phase_ == Phase::closing) return;
  if (phase_ != Phase::open) {
    return fail(
        {refuse(ReplyCode::command_invalid, "frame on channel {} before the connection is open", frame.channel)});
  }
  if (frame.type == FrameType::heartbeat) {
    return fail({refuse(ReplyCode::unexpected_frame, "heartbeat on channel {}", frame.channel)});
  }
  if (const ChannelNumber limit = handshake_.tuning().channel_max; frame.channel > limit) {
    return fail(
        {refuse(ReplyCode::not_allowed, "channel {} is above the negotiated channel_max ({})", frame.channel, limit)});
  }
  if (const auto failure = channels_.handle(frame)) fail(*failure);
}

void Connection::handle_connection_frame(const Frame& frame) {
  if (frame.type == FrameType::heartbeat) return;
  Reader arguments(frame.payload);
  const MethodId id = frame.type == FrameType::method ? arguments.integer<MethodId>() : 0;
  if (id == ConnectionClose::id) {
    if (phase_ == Phase::open) {
      release_channels_and_queues();
      context_.frame_is_unfinished = context_.closing_jobs.has_value();
      if (context_.frame_is_unfinished) return;
    }
    awaits_hang_up_ = true;
    enter(Phase::finished);
    context_.outbox.send(0, ConnectionCloseOk{});
  } else if (phase_ == Phase::closing) {
    if (id == ConnectionCloseOk::id) enter(Phase::dead);
  } else if (frame.type != FrameType::method) {
    fail({refuse(ReplyCode::unexpected_frame, "content frame on channel 0")});
  } else if (phase_ == Phase::handshake) {
    continue_handshake(id, arguments);
  } else if (id == ConnectionUpdateSecret::id) {
    // This method renews tokens that expire. A password does not expire, so there is nothing to renew.
    context_.outbox.send(0, ConnectionUpdateSecretOk{});
  } else if (class_of(id) == class_of(ConnectionOpen::id)) {
    fail({refuse(ReplyCode::not_implemented, "method {}.{} is not supported on an open connection", class_of(id),
                 method_of(id)),
          id});
  } else {
    fail({refuse(ReplyCode::channel_error, "method {}.{} on channel 0", class_of(id), method_of(id)), id});
  }
}

void Connection::continue_handshake(MethodId id, Reader& arguments) {
  MaybeError error = handshake_.handle(id, arguments);
  if (!error) {
    if (handshake_.is_complete()) enter(Phase::open);
  } else if (error->code == ReplyCode::access_refused && !handshake_.wants_login_failure_notice()) {
    log::peer_warning("dropping {}: {}", context_.peer.address, error->text);
    enter(Phase::finished);
  } else {
    fail({std::move(*error), id});
  }
}

// Past a broken frame the stream means nothing, so no close-ok is awaited.
void Connection::refuse_framing(const ParsedFrame& parsed) {
  if (phase_ != Phase::closing) {
    const auto type = static_cast<unsigned>(parsed.frame.type);
    if (parsed.status == FrameStatus::too_large) {
      fail({refuse(ReplyCode::frame_error, "frame of {} bytes is larger than frame_max ({})", parsed.size,
                   handshake_.tuning().frame_max)});
    } else if (parsed.status == FrameStatus::unknown_type) {
      fail({refuse(ReplyCode::frame_error, "unknown frame type {}", type)});
    } else {
      fail({refuse(ReplyCode::frame_error, "frame of type {} does not end with 0xCE", type)});
    }
  }
  enter(Phase::finished);
}

void Connection::fail(const ConnectionError& failure) {
  log::peer_warning("closing connection {}: {}", context_.peer.address, failure.error.text);
  send_close(failure);
}

void Connection::send_close(const ConnectionError& failure) {
  enter(Phase::closing);
  context_.outbox.send(
      0, ConnectionClose{static_cast<std::uint16_t>(failure.error.code), failure.error.short_text(), failure.cause});
}

void Connection::enter(Phase phase) {
  const EventSink::ActorScope acting(broker().events(), context_.actor);
  const Phase previous = std::exchange(phase_, phase);
  if (phase == Phase::open) {
    join_registry();
    deadline_.cancel();
    return heartbeat_.start(handshake_.tuning().heartbeat);
  }
  if (previous <= Phase::open) {
    heartbeat_.stop();
    release_channels_and_queues();
    if (previous == Phase::open) leave_registry();
    broker().scheduler().timers().arm(deadline_, broker().now() + closing_time);
  }
  context_.transport.wake();
}

void Connection::release_channels_and_queues() {
  const JobNumber before = broker().jobs().last_started();
  channels_.close_all();
  // A stopping broker leaves exclusive queues alone: removing them would also remove durable auto-delete exchanges.
  if (!context_.exclusive_queues.empty() && !context_.broker.is_stopping())
    context_.access->host().remove_queues(context_.exclusive_queues);
  context_.await_closing_jobs(before);
}

}  // namespace leveret
