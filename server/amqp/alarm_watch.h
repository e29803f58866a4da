#pragma once

#include <functional>
#include <utility>

#include "server/amqp/connection_context.h"
#include "server/base/timers.h"

namespace leveret {

// Looks now and then at a connection that an alarm has blocked, for what would otherwise last as long as the alarm.
class AlarmWatch final : private Timer {
 public:
  enum class Finding : std::uint8_t {
    reset,         // Nothing waits on the socket, so without heartbeats the reset would not be noticed.
    holds_memory,  // The frame that would free the memory is behind the one that is blocked.
  };

  AlarmWatch(ConnectionContext& connection, std::function<void(Finding)> report)
      : connection_(connection), report_(std::move(report)) {}

  // Call this whenever the connection has been offered its frames.
  void update(bool is_blocked) {
    Broker& broker = connection_.broker;
    if (!is_blocked || broker.gate().alarm_reason().empty()) return cancel();
    if (due() == never) broker.scheduler().timers().arm(*this, broker.now() + interval);
  }

 private:
  static constexpr std::chrono::seconds interval{10};

  void on_due(TimePoint) override {
    Broker& broker = connection_.broker;
    if (connection_.transport.was_reset()) return report_(Finding::reset);
    if (broker.gate().is_on(Alarm::memory) &&
        connection_.unfinished_body_bytes > broker.limits().unfinished_bytes_in_alarm)
      return report_(Finding::holds_memory);
    update(true);
  }

  ConnectionContext& connection_;
  std::function<void(Finding)> report_;
};

}  // namespace leveret
