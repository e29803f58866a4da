#pragma once

#include <cstdint>
#include <string_view>

#include "server/amqp/amqp_client.h"
#include "server/amqp/channel_table.h"
#include "server/amqp/handshake.h"
#include "server/amqp/heartbeat.h"
#include "server/amqp/read_ahead.h"

namespace leveret {

// One client's AMQP connection: bytes in, bytes out, and no I/O.
//
// It holds back frames that it cannot take yet: for a paused channel, for a publish while the gate is shut, while the
// client is not reading its replies, or when its slice of the thread is used up. It then wants no more input until it
// has woken its transport and been resumed, so TCP carries the pressure back to the client.
class Connection final : private storage::SyncWaiter, private PublishGate::Waiter, private JobWaiter {
 public:
  enum class Phase : std::uint8_t {
    awaiting_header,
    handshake,
    open,
    closing,   // The broker has sent connection.close.
    finished,  // Nothing more will be sent after output(), and input is ignored.
    dead,      // The transport should drop it now.
  };

  Connection(Broker& broker, Transport& transport, Roster& roster, Peer peer);
  ~Connection();

  // For an operator.
  struct Account {
    std::string name;
    std::uint64_t id = 0;
    TimePoint opened_at;
    Meter bytes_received;
    Meter bytes_sent;
  };
  [[nodiscard]] const Account& account() const { return account_; }
  [[nodiscard]] const Client& client() const { return client_; }
  [[nodiscard]] const Tuning& tuning() const { return handshake_.tuning(); }
  [[nodiscard]] const ChannelTable& channels() const { return channels_; }
  [[nodiscard]] bool is_waiting_to_publish() const { return PublishGate::Waiter::is_linked(); }

  [[nodiscard]] Phase phase() const { return phase_; }

  // The client asked to close, so it is the one to hang up. Go's would report an error if the broker were first.
  [[nodiscard]] bool awaits_hang_up() const { return awaits_hang_up_; }
  [[nodiscard]] bool is_holding_frames() const { return holding_; }
  [[nodiscard]] bool wants_input() const { return !holding_ || read_ahead_.wants_input(); }
  // Keeps no view of `bytes`.
  void receive(std::string_view bytes);
  void resume();

  [[nodiscard]] bool has_output() const { return !client_.outbox.empty(); }
  [[nodiscard]] std::string_view output() { return client_.outbox.front(); }
  void sent(std::size_t count);

  // Closes with 320. Requires an open Operation: one for all the connections that close together, so that none of
  // them is given another's requeued messages.
  void shut_down(std::string_view reason = "broker forced connection closure with reason 'shutdown'");

 private:
  [[nodiscard]] std::size_t process(std::string_view input);
  [[nodiscard]] std::size_t process_header(std::string_view input);
  // False if `input` does not start with any that can be taken whole.
  bool take_publishes(std::string_view& input);
  [[nodiscard]] bool must_hold(const protocol::Frame& frame);
  [[nodiscard]] bool must_hold_publish(const protocol::Frame& header);
  void hold_unfinished_frame();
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

  Client client_;
  Broker& broker_;
  Handshake handshake_{client_};
  ChannelTable channels_{client_};
  Heartbeat heartbeat_;
  ReadAhead read_ahead_{client_};
  CallbackTimer deadline_;  // For the handshake, and then for closing.

  Account account_;
  Phase phase_ = Phase::awaiting_header;
  protocol::Buffer unread_;  // Part of one frame; or, while holding, any number.
  std::size_t needed_ = 0;   // What `unread_` must reach before its first frame can be looked at again.
  bool holding_ = false;
  bool told_blocked_ = false;
  bool awaits_hang_up_ = false;
  Slice slice_ = broker_.scheduler().start_untimed_slice(0);
};

}  // namespace leveret
