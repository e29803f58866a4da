#pragma once

#include <cstdint>
#include <string_view>

#include "server/amqp/channel/channel_table.h"
#include "server/amqp/connection_context.h"
#include "server/amqp/handshake.h"
#include "server/amqp/heartbeat.h"
#include "server/amqp/read_ahead.h"
#include "server/clients/served_connection.h"
#include "server/clients/unread_input.h"

namespace leveret {

// One client's AMQP connection. It blocks at a frame for a paused channel, at a publish while the gate is shut, and at
// any frame while the client is being slowed or is not reading its replies, or the slice is used up.
class Connection final : public ServedConnection,
                         private storage::SyncWaiter,
                         private PublishGate::Waiter,
                         private JobWaiter {
 public:
  enum class Phase : std::uint8_t {
    awaiting_header,
    handshake,
    open,
    closing,  // The broker has sent connection.close.
    finished,
    dead,
  };

  Connection(Broker& its_broker, Transport& transport, AmqpContext& amqp, Peer peer);
  ~Connection() override;

  [[nodiscard]] const Client& client() const override { return context_; }
  [[nodiscard]] ConnectionDetails details() const override;
  [[nodiscard]] std::vector<std::uint16_t> channel_numbers() const override { return channels_.numbers(); }
  [[nodiscard]] std::optional<ChannelDetails> channel_details(std::uint16_t number) const override;
  [[nodiscard]] std::vector<const Consumer*> channel_consumers(std::uint16_t number) const override;
  // Closes with reply code 320, CONNECTION_FORCED.
  void shut_down(std::string_view reason) override;

  [[nodiscard]] State state() const override {
    if (phase_ < Phase::finished) return State::running;
    return phase_ == Phase::dead ? State::dead : State::finished;
  }
  // True if the client asked to close, and so should hang up first. Go's client reports an error if the broker does.
  [[nodiscard]] bool awaits_hang_up() const override { return awaits_hang_up_; }
  [[nodiscard]] bool is_blocked() const override { return is_blocked_; }
  [[nodiscard]] bool wants_input() const override { return !is_blocked_ || read_ahead_.wants_input(); }
  void receive(std::string_view bytes) override;
  void resume() override;

  [[nodiscard]] bool expects_large_body() const override { return context_.last_body_size >= large_body_bytes; }
  [[nodiscard]] std::span<char> body_room() override;
  void receive_in_body_room(std::size_t count) override;

  [[nodiscard]] bool has_output() const override { return !context_.outbox.empty(); }
  [[nodiscard]] bool will_answer() const override { return has_output() || channels_.are_all_paused(); }
  [[nodiscard]] std::string_view output() override { return context_.outbox.front(); }
  void gather_output(OutputParts& parts) override { context_.outbox.gather(parts); }
  void sent(std::size_t count) override;

 private:
  void note_received(std::size_t count);
  void take_start_of_body_frame(std::size_t count);

  [[nodiscard]] std::size_t process(std::string_view input);
  [[nodiscard]] std::size_t process_header(std::string_view input);
  // Returns false if `input` does not start with a publish that can be taken whole.
  bool take_publishes(std::string_view& input);
  [[nodiscard]] bool must_block(const protocol::Frame& frame);
  [[nodiscard]] bool must_block_publish(const protocol::Frame& header);
  void block_on_unfinished_frame();
  void after_frames();

  void await_gate();
  // Has check_in_alarm() called now and then while an alarm blocks the connection.
  void watch_alarm();
  void check_in_alarm();
  // Whether it has consumers, deliveries, queues or memory that others may be waiting for.
  [[nodiscard]] bool holds_anything() const;

  void handle(const protocol::Frame& frame);
  void translate_and_handle(protocol::Frame frame);
  void handle_connection_frame(const protocol::Frame& frame);
  void continue_handshake(protocol::MethodId id, protocol::Reader& arguments);
  void refuse_framing(const protocol::ParsedFrame& parsed);

  void fail(const ConnectionError& failure);
  void send_close(const ConnectionError& failure);
  void enter(Phase phase);
  void release_channels_and_queues();
  void on_sync() override { context_.transport.wake(); }
  void on_gate_changed() override { context_.transport.wake(); }
  void on_job_end() override { context_.transport.wake(); }

  ConnectionContext context_;

  Handshake handshake_{context_};
  ChannelTable channels_{context_};
  Heartbeat heartbeat_;
  ReadAhead read_ahead_{context_};
  CallbackTimer alarm_check_{[this] { check_in_alarm(); }};
  CallbackTimer end_of_hold_{[this] { context_.transport.wake(); }};
  CallbackTimer deadline_;  // Limits the handshake, and later the close.

  Phase phase_ = Phase::awaiting_header;
  UnreadInput unread_;
  bool is_blocked_ = false;
  bool told_blocked_ = false;
  bool awaits_hang_up_ = false;
  Slice slice_ = broker().scheduler().start_untimed_slice(0);
};

}  // namespace leveret
