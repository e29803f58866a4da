#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>

#include "server/base/intrusive.h"
#include "server/base/limits.h"
#include "storage/store.h"

namespace leveret {

enum class Alarm : std::uint8_t { disk_failure, disk_space, memory, too_few_copies };

// Decides when publishers must wait: during an alarm, and while the next commit is full.
class PublishGate {
 public:
  class Waiter : public ListHook<Waiter> {
   public:
    // Called when an alarm starts or ends, or there may be room. Must not call await() before returning.
    virtual void on_gate_changed() = 0;

   protected:
    ~Waiter() = default;
  };

  // What one publisher has added to a commit that was already full.
  struct Overshoot {
    storage::CommitNumber into{};
    std::uint64_t bytes = 0;
  };

  PublishGate(const storage::Store& store, const Limits& limits) : store_(store), limits_(limits) {}

  [[nodiscard]] bool is_on(Alarm alarm) const { return alarms_.test(static_cast<std::size_t>(alarm)); }
  [[nodiscard]] bool is_full() const { return store_.unwritten_bytes() >= limits_.full_commit_bytes; }
  [[nodiscard]] bool is_open() const { return alarms_.none() && !is_full(); }
  [[nodiscard]] bool is_waiting_for_disk() const { return alarms_.none() && is_full(); }
  // Returns whether a publish may pass a gate that is not open. Each publisher may add a little to a full commit, so
  // that a light publisher never waits for another's flood.
  [[nodiscard]] bool try_overshoot(Overshoot& so_far, std::uint64_t bytes);
  // Expiry writes too. It ignores alarms, and has room beyond the publishers' so that they cannot make it late.
  [[nodiscard]] bool admits_expiry() const { return store_.unwritten_bytes() < 2 * limits_.full_commit_bytes; }
  // Jobs have expiry's limit, or a higher one while no commit can be synced, since a closing client waits for them.
  [[nodiscard]] bool admits_jobs() const {
    return is_on(Alarm::disk_failure) || is_on(Alarm::too_few_copies) ? !is_flooded() : admits_expiry();
  }
  // Returns whether so much is waiting for the disk that nothing at all may add to it.
  [[nodiscard]] bool is_flooded() const {
    return store_.unwritten_bytes() >= most_commits_waiting * limits_.full_commit_bytes;
  }
  // Returns the reason to send in connection.blocked, or an empty view if no alarm is on.
  [[nodiscard]] std::string_view alarm_reason() const;
  [[nodiscard]] bool has_waiters() const { return !waiters_.empty(); }

  void await(Waiter& waiter) { enlist(waiters_, waiter); }
  void set_alarm(Alarm alarm, bool on);
  void on_commit_cut();

 private:
  static constexpr std::size_t most_commits_waiting = 32;

  void wake_waiters();

  const storage::Store& store_;
  const Limits& limits_;
  std::bitset<4> alarms_;
  List<Waiter> waiters_;
};

}  // namespace leveret
