// What a connection does while an alarm blocks it.

#include <algorithm>

#include "server/amqp/connection.h"
#include "server/base/log.h"

namespace leveret {
namespace {

constexpr std::chrono::seconds alarm_check_interval{10};

}  // namespace

void Connection::await_gate() {
  broker().gate().await(*this);
  const std::string_view reason = broker().gate().alarm_reason();
  if (!reason.empty() && context_.wants_blocked_notices && !std::exchange(told_blocked_, true)) {
    context_.outbox.send(0, protocol::ConnectionBlocked{reason});
  }
}

void Connection::watch_alarm() {
  if (!is_blocked_ || broker().gate().alarm_reason().empty()) return alarm_check_.cancel();
  if (alarm_check_.due() == never)
    broker().scheduler().timers().arm(alarm_check_, broker().now() + alarm_check_interval);
}

// A blocked socket is not read, so without heartbeats a reset would go unnoticed until the alarm ends. A client
// that only published is left until then, so that what it sent can still be taken.
void Connection::check_in_alarm() {
  if (phase_ != Phase::open) return;
  if (holds_anything() && context_.transport.was_reset()) {
    log::peer_warning("dropping {}: its socket was reset while it was blocked", context_.peer.address);
    return enter(Phase::dead);
  }
  // Only a commit or the rest of a body would free this memory, and neither is read while the alarm is on.
  if (broker().gate().is_on(Alarm::memory) &&
      context_.unfinished_body_bytes > broker().limits().unfinished_bytes_in_alarm) {
    return fail(
        {refuse(protocol::ReplyCode::resource_error,
                "the broker is low on memory, and this connection has {} bytes in transactions and unfinished messages",
                context_.unfinished_body_bytes)});
  }
  watch_alarm();
}

bool Connection::holds_anything() const {
  const auto consumes = [this](std::uint16_t number) {
    const Consuming& consuming = channels_.find(number)->consuming();
    return !consuming.subscriptions().empty() || consuming.unacknowledged_count() > 0;
  };
  return !context_.exclusive_queues.empty() || context_.unfinished_body_bytes > 0 ||
         std::ranges::any_of(channels_.numbers(), consumes);
}

}  // namespace leveret
