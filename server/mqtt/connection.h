#pragma once

#include <memory>
#include <string_view>

#include "server/clients/served_connection.h"
#include "server/clients/unread_input.h"
#include "server/mqtt/connection_context.h"
#include "server/mqtt/delivering.h"
#include "server/mqtt/handshake.h"
#include "server/mqtt/publishing.h"
#include "server/mqtt/subscribing.h"

namespace leveret::mqtt {

// One client's MQTT connection. It blocks at a PUBLISH while the gate is shut, and at any packet while a subscription
// is being made, the client is being slowed or is not reading its answers, or the slice is used up.
class Connection final : public ServedConnection,
                         private SessionClient,
                         private storage::SyncWaiter,
                         private PublishGate::Waiter,
                         private JobWaiter {
 public:
  // The limit on a packet other than PUBLISH.
  static constexpr std::size_t largest_request = 256U << 10U;

  Connection(Service& service, Transport& transport, Peer peer, bool uses_websocket);
  ~Connection() override;

  [[nodiscard]] const Client& client() const override { return context_; }
  [[nodiscard]] ConnectionDetails details() const override;
  void shut_down(std::string_view reason) override { close({Reason::administrative_action, std::string(reason)}); }
  void stop() override { close({Reason::server_shutting_down, "the broker is stopping"}); }

  [[nodiscard]] State state() const override;
  [[nodiscard]] bool is_blocked() const override { return is_blocked_; }
  void receive(std::string_view bytes) override;
  void resume() override;

  [[nodiscard]] bool has_output() const override { return context_.outbox.is_ready(); }
  [[nodiscard]] std::string_view output() override { return context_.outbox.front(); }
  void sent(std::size_t count) override;

 private:
  enum class Phase : std::uint8_t {
    handshake,
    open,
    closing,  // The session is detached, and the publishes that were taken are still to be acknowledged.
    finished,
    dead,
  };

  // What a connection has only while its virtual host is known to exist.
  struct Parts {
    explicit Parts(ConnectionContext& context);

    TrafficCounter traffic;
    Publishing publishing;
    std::unique_ptr<Delivering> delivering;  // These two are null once the session is detached.
    std::unique_ptr<Subscribing> subscribing;
  };

  [[nodiscard]] std::size_t process(std::string_view input);
  // Returns false if it can take nothing more of `input` for now.
  [[nodiscard]] bool take_next(std::string_view& input);
  [[nodiscard]] MaybeFailure check_header(const Packet& packet) const;
  [[nodiscard]] bool must_block(const Packet& next);
  [[nodiscard]] bool is_subscribing() const { return phase_ == Phase::open && parts_->subscribing->is_busy(); }
  [[nodiscard]] MaybeFailure connect(const Packet& packet);
  [[nodiscard]] MaybeFailure handle(const Packet& packet);
  [[nodiscard]] MaybeFailure disconnect(const Packet& packet);
  void after_packets();
  void watch_keep_alive();

  // Closes once the publishes that were taken are acknowledged, or their publisher would send them again.
  void fail(Failure why);
  void detach_session();
  void finish();

  void close(const Failure& why) override;
  void close_soon(Failure why) override;
  void on_sync() override { context_.transport.wake(); }
  void on_gate_changed() override { context_.transport.wake(); }
  void on_job_end() override { context_.transport.wake(); }
  void on_deadline();

  ConnectionContext context_;
  Handshake handshake_{context_};
  std::unique_ptr<Parts> parts_;  // It is set while the connection is in the registry.
  MaybeFailure close_reason_;     // Why the connection is closing, or is about to.
  UnreadInput unread_;
  CallbackTimer end_of_hold_{[this] { context_.transport.wake(); }};
  CallbackTimer deadline_{[this] { on_deadline(); }};  // Limits the handshake, then silence, and then the close.
  TimePoint last_heard_;
  Phase phase_ = Phase::handshake;
  bool is_blocked_ = false;
  bool has_passed_gate_ = false;  // True while the rest of a packet is awaited.
  Slice slice_ = broker().scheduler().start_untimed_slice(0);
};

}  // namespace leveret::mqtt
