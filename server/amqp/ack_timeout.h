#pragma once

#include <algorithm>

#include "server/amqp/channel_context.h"
#include "server/amqp/unacknowledged.h"
#include "server/base/timers.h"

namespace leveret {

// Closes a channel that has left a delivery unacknowledged for longer than its consumer timeout.
class AckTimeout final : private Timer {
 public:
  AckTimeout(ChannelScope& scope, const Unacknowledged& unacknowledged)
      : scope_(scope), unacknowledged_(unacknowledged) {}

  // Gives a new delivery its deadline, if it has a timeout.
  void watch(Unacknowledged::Entry& entry) {
    const Milliseconds timeout = timeout_of(entry);
    if (timeout == Milliseconds::max()) return;
    entry.deadline = deadline_after(scope_.broker().now(), timeout);
    look_by(entry.deadline);
  }

  void look_by(TimePoint deadline) {
    if (deadline < due()) scope_.broker().scheduler().timers().arm(*this, deadline);
  }

 private:
  // Each look goes through all that is outstanding.
  static constexpr Milliseconds least_interval{100};

  static Milliseconds timeout_of(const Unacknowledged::Entry& entry) {
    const Milliseconds own = entry.subscription ? entry.subscription->timeout() : Milliseconds::max();
    return own != Milliseconds::max() ? own : entry.queue->settings().consumer_timeout;
  }

  void on_due(TimePoint) override {
    const Unacknowledged::Entry* entry = unacknowledged_.most_urgent();
    if (entry == nullptr) return;
    const TimePoint now = scope_.broker().now();
    if (entry->deadline > now) return look_by(std::max(entry->deadline, now + least_interval));
    // Its acknowledgement may be among the frames that the broker is holding back.
    if (!scope_.client().is_heard) return look_by(now + least_interval);
    scope_.fail(refuse(protocol::ReplyCode::precondition_failed,
                       "delivery acknowledgement on channel {} timed out. Timeout value used: {} ms.", scope_.number(),
                       timeout_of(*entry).count()));
  }

  ChannelScope& scope_;
  const Unacknowledged& unacknowledged_;
};

}  // namespace leveret
