#pragma once

#include <algorithm>

#include "server/amqp/channel/channel_context.h"
#include "server/amqp/channel/unacknowledged.h"
#include "server/base/timers.h"

namespace leveret {

// Closes a channel that has left a delivery unacknowledged for longer than its consumer timeout.
class AckTimeout final : private Timer {
 public:
  AckTimeout(ChannelContext& context, const Unacknowledged& unacknowledged)
      : context_(context), unacknowledged_(unacknowledged) {}

  // Gives a new delivery its deadline, if it has a timeout.
  void watch(Unacknowledged::Entry& entry) {
    const Milliseconds timeout = timeout_of(entry);
    if (timeout == Milliseconds::max()) return;
    entry.deadline = deadline_after(context_.broker().now(), timeout);
    check_by(entry.deadline);
  }

  void check_by(TimePoint deadline) {
    if (deadline < due()) context_.broker().scheduler().timers().arm(*this, deadline);
  }

 private:
  // Each check scans every outstanding delivery, so checks are at least this far apart.
  static constexpr Milliseconds least_interval{100};

  static Milliseconds timeout_of(const Unacknowledged::Entry& entry) {
    const Milliseconds own = entry.subscription ? entry.subscription->timeout() : Milliseconds::max();
    return own != Milliseconds::max() ? own : entry.queue->settings().consumer_timeout;
  }

  void on_due(TimePoint) override {
    const Unacknowledged::Entry* entry = unacknowledged_.most_urgent();
    if (entry == nullptr) return;
    const TimePoint now = context_.broker().now();
    if (entry->deadline > now) return check_by(std::max(entry->deadline, now + least_interval));
    // The acknowledgement may be among the frames that a blocked connection has not taken yet.
    if (!context_.connection().is_reading) return check_by(now + least_interval);
    context_.fail(refuse(protocol::ReplyCode::precondition_failed,
                         "delivery acknowledgement on channel {} timed out. Timeout value used: {} ms.",
                         context_.number(), timeout_of(*entry).count()));
  }

  ChannelContext& context_;
  const Unacknowledged& unacknowledged_;
};

}  // namespace leveret
