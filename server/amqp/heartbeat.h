#pragma once

#include <chrono>
#include <functional>
#include <utility>

#include "server/amqp/connection_context.h"

namespace leveret {

// Sends a heartbeat after half an interval with nothing sent, and reports a peer that is silent for two intervals.
class Heartbeat final : private Timer {
 public:
  Heartbeat(ConnectionContext& connection, std::function<void()> on_silence)
      : connection_(connection), on_silence_(std::move(on_silence)) {}

  // An interval of zero means no heartbeats.
  void start(std::chrono::seconds interval) {
    tick_ = Milliseconds(interval) / 2;
    if (tick_ > Milliseconds::zero()) schedule();
  }
  void stop() { cancel(); }

  void note_sent() { has_sent_ = true; }
  void note_received() { silent_ticks_ = 0; }

 private:
  static constexpr int silent_ticks_allowed = 4;

  void schedule() {
    Broker& broker = connection_.broker;
    broker.scheduler().timers().arm(*this, broker.now() + tick_);
  }

  void on_due(TimePoint) override {
    if (connection_.is_reading && ++silent_ticks_ > silent_ticks_allowed) return on_silence_();
    if (!std::exchange(has_sent_, false) && connection_.outbox.empty()) write_heartbeat(connection_.outbox.back());
    schedule();
  }

  ConnectionContext& connection_;
  std::function<void()> on_silence_;
  Milliseconds tick_{};
  int silent_ticks_ = 0;
  bool has_sent_ = false;
};

}  // namespace leveret
