#pragma once

#include <cstdint>
#include <string_view>

#include "server/amqp/amqp_client.h"
#include "server/amqp/channel/channel_table.h"
#include "server/amqp/handshake.h"
#include "server/amqp/heartbeat.h"
#include "server/amqp/read_ahead.h"
#include "server/clients/client_connection.h"

namespace leveret {

// One client's AMQP connection: bytes in, bytes out, and no I/O.
//
// It holds back frames that it cannot take yet: for a paused channel, for a publish while the gate is shut, while the
// client is not reading its replies, or when its slice of the thread is used up. It then wants no more input until it
// has woken its transport and been resumed, so TCP carries the pressure back to the client.
class Connection final : public ClientConnection,
                         private storage::SyncWaiter,
                         private PublishGate::Waiter,
                         private JobWaiter {
 public:
  enum class Phase : std::uint8_t {
    awaiting_header,
    handshake,
    open,
    closing,   // The broker has sent connection.close.
    finished,  // Nothing more will be sent after output(), and input is ignored.
    dead,      // The transport should drop it now.
  };

  Connection(Broker& its_broker, Transport& transport, AmqpContext& context, Peer peer);
  ~Connection();

  [[nodiscard]] const Client& client() const override { return client_; }
  [[nodiscard]] ConnectionDetails details() const override;
  [[nodiscard]] std::vector<std::uint16_t> channel_numbers() const override { return channels_.numbers(); }
  [[nodiscard]] std::optional<ChannelDetails> channel_details(std::uint16_t number) const override;
  [[nodiscard]] std::vector<const Consumer*> channel_consumers(std::uint16_t number) const override;
  // Closes with 320.
  void shut_down(std::string_view reason) override;
  void shut_down() { shut_down("broker forced connection closure with reason 'shutdown'"); }

  [[nodiscard]] Phase phase() const { return phase_; }

  // The client asked to close, so it is the one to hang up. Go's would report an error if the broker were first.
  [[nodiscard]] bool awaits_hang_up() const { return awaits_hang_up_; }
  [[nodiscard]] bool is_blocked() const { return is_blocked_; }
  [[nodiscard]] bool wants_input() const { return !is_blocked_ || read_ahead_.wants_input(); }
  // Keeps no view of `bytes`.
  void receive(std::string_view bytes);
  void resume();

  [[nodiscard]] bool has_output() const { return !client_.outbox.empty(); }
  [[nodiscard]] std::string_view output() { return client_.outbox.front(); }
  void sent(std::size_t count);

 private:
  [[nodiscard]] std::size_t process(std::string_view input);
  [[nodiscard]] std::size_t process_header(std::string_view input);
  // False if `input` does not start with any that can be taken whole.
  bool take_publishes(std::string_view& input);
  [[nodiscard]] bool must_block(const protocol::Frame& frame);
  [[nodiscard]] bool must_block_publish(const protocol::Frame& header);
  void block_on_unfinished_frame();
  void end_input();

  void handle(const protocol::Frame& frame);
  void handle_old_dialect(protocol::Frame frame);
  void handle_connection_frame(const protocol::Frame& frame);
  void continue_handshake(protocol::MethodId id, protocol::Reader& arguments);
  void refuse_framing(const protocol::ParsedFrame& parsed);

  void fail(const ConnectionError& failure);
  void send_close(const ConnectionError& failure);
  void enter(Phase phase);
  void release_channels_and_queues();
  void on_sync() override { client_.transport.wake(); }
  void on_gate_changed() override { client_.transport.wake(); }
  void on_job_end() override { client_.transport.wake(); }

  AmqpClient client_;

  Handshake handshake_{client_};
  ChannelTable channels_{client_};
  Heartbeat heartbeat_;
  ReadAhead read_ahead_{client_};
  CallbackTimer deadline_;  // For the handshake, and then for closing.

  Phase phase_ = Phase::awaiting_header;
  protocol::Buffer unread_;  // Part of one frame; or, while holding, any number.
  std::size_t needed_ = 0;   // What `unread_` must reach before its first frame can be looked at again.
  bool is_blocked_ = false;
  bool told_blocked_ = false;
  bool awaits_hang_up_ = false;
  Slice slice_ = broker().scheduler().start_untimed_slice(0);
};

}  // namespace leveret
