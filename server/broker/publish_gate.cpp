#include "server/broker/publish_gate.h"

#include <algorithm>

namespace leveret {
namespace {

constexpr Milliseconds gate_tick{50};
// A publisher may squeeze in this fraction of a full commit.
constexpr std::size_t shares_per_commit = 32;

}  // namespace

PublishGate::PublishGate(const storage::Store& store, Timers& timers, const TimePoint& now, const Limits& limits)
    : store_(store),
      timers_(timers),
      now_(now),
      limits_(limits),
      allowance_(limits.write_backlog_bytes),
      bytes_per_tick_(allowance_ / fewest_ticks_per_commit) {}

std::string_view PublishGate::alarm_reason() const {
  if (alarms_.test(static_cast<std::size_t>(Alarm::disk_failure))) return "cannot write to disk";
  if (alarms_.test(static_cast<std::size_t>(Alarm::disk_space))) return "low on disk";
  return alarms_.any() ? "low on memory" : "";
}

bool PublishGate::squeeze_in(Waiter& publisher, std::uint64_t bytes) {
  if (alarms_.any() || is_flooded()) return false;
  if (std::exchange(publisher.squeezed_into_, store_.open_commit()) != store_.open_commit())
    publisher.squeezed_bytes_ = 0;
  if (bytes > limits_.write_backlog_bytes / shares_per_commit - publisher.squeezed_bytes_) return false;
  publisher.squeezed_bytes_ += bytes;
  return true;
}

void PublishGate::await(Waiter& waiter) {
  enlist(waiters_, waiter);
  const bool may_grow = alarms_.none() && allowance_ < most_commits_waiting * limits_.write_backlog_bytes;
  if (may_grow && due() == never) timers_.arm(*this, now_ + gate_tick);
}

// Waiters are woken when an alarm starts too, since they then have to tell their clients.
void PublishGate::set_alarm(Alarm alarm, bool on) {
  const auto before = alarms_;
  if (alarms_.set(static_cast<std::size_t>(alarm), on) != before) wake_waiters();
}

void PublishGate::on_commit_cut(std::size_t bytes) {
  writing_bytes_ = bytes;
  writing_since_ = now_;
  allowance_ = limits_.write_backlog_bytes;
  cancel();
  if (alarms_.none()) wake_waiters();
}

// A small commit shows the disk's latency, not its rate.
void PublishGate::on_commit_synced() {
  if (writing_bytes_ < limits_.write_backlog_bytes / 2) return;
  const auto ticks = static_cast<std::size_t>((now_ - writing_since_) / gate_tick);
  bytes_per_tick_ = std::min(writing_bytes_ / (2 * ticks + 1), limits_.write_backlog_bytes / fewest_ticks_per_commit);
}

void PublishGate::on_due(TimePoint) {
  allowance_ += bytes_per_tick_;
  wake_waiters();
}

void PublishGate::wake_waiters() {
  while (!waiters_.empty()) take_first(waiters_).on_gate_changed();
}

}  // namespace leveret
