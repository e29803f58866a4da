#include "server/paging/publish_gate.h"

#include <algorithm>

namespace leveret {
namespace {

// A publisher may overshoot a full commit by `full_commit_bytes` divided by this.
constexpr std::size_t shares_per_commit = 32;

}  // namespace

std::string_view PublishGate::alarm_reason() const {
  if (is_on(Alarm::disk_failure)) return "cannot write to disk";
  if (is_on(Alarm::too_few_copies)) return "too few copies in sync";
  if (is_on(Alarm::disk_space)) return "low on disk";
  return alarms_.any() ? "low on memory" : "";
}

bool PublishGate::try_overshoot(Overshoot& so_far, std::uint64_t bytes) {
  if (alarms_.any() || is_flooded()) return false;
  if (so_far.into != store_.open_commit()) so_far = {store_.open_commit()};
  if (bytes > limits_.full_commit_bytes / shares_per_commit - so_far.bytes) return false;
  so_far.bytes += bytes;
  return true;
}

// Waiters are woken when an alarm starts too, since they then have to tell their clients.
void PublishGate::set_alarm(Alarm alarm, bool on) {
  const auto before = alarms_;
  if (alarms_.set(static_cast<std::size_t>(alarm), on) != before) wake_waiters();
}

// The first waiter to be woken may fill the next commit alone, so the waiters take turns at being first.
void PublishGate::on_commit_cut() {
  if (alarms_.any() || waiters_.empty()) return;
  waiters_.push_back(take_first(waiters_));
  wake_waiters();
}

void PublishGate::wake_waiters() {
  while (!waiters_.empty()) take_first(waiters_).on_gate_changed();
}

}  // namespace leveret
