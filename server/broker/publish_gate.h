#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>

#include "server/broker/intrusive.h"
#include "server/broker/limits.h"
#include "server/broker/timers.h"
#include "storage/store.h"

namespace leveret {

enum class Alarm : std::uint8_t { disk_failure, disk_space, memory };

// Decides when publishers must wait: during an alarm, and while the next commit is full.
//
// A commit that is slow to sync would stop publishers dead for as long, and some clients give up on a socket that takes
// nothing for a second. So while any wait, the next commit is allowed to grow, at half the disk's last measured rate.
class PublishGate final : private Timer {
 public:
  class Waiter : public ListHook<Waiter> {
   public:
    // An alarm has started or ended, or there may be room. Must not wait again before returning.
    virtual void on_gate_changed() = 0;

   protected:
    ~Waiter() = default;

   private:
    friend class PublishGate;
    storage::CommitNumber squeezed_into_{};
    std::uint64_t squeezed_bytes_ = 0;
  };

  PublishGate(const storage::Store& store, Timers& timers, const TimePoint& now, const Limits& limits);

  [[nodiscard]] bool is_open() const { return alarms_.none() && store_.backlog_bytes() < allowance_; }
  // Whether a publish may pass a gate that is not open. Each publisher may add a little to a full commit, so that one
  // who sends little never waits for another's flood.
  [[nodiscard]] bool squeeze_in(Waiter& publisher, std::uint64_t bytes);
  // Expiry writes too. It ignores alarms, and has room beyond the publishers' so that they cannot make it late.
  [[nodiscard]] bool admits_expiry() const { return store_.backlog_bytes() < allowance_ + limits_.write_backlog_bytes; }
  // So much is waiting for the disk that nothing at all may add to it.
  [[nodiscard]] bool is_flooded() const {
    return store_.backlog_bytes() >= most_commits_waiting * limits_.write_backlog_bytes;
  }
  // As told to clients in connection.blocked; empty when no alarm is on.
  [[nodiscard]] std::string_view alarm_reason() const;
  [[nodiscard]] bool has_waiters() const { return !waiters_.empty(); }

  void await(Waiter& waiter);
  void set_alarm(Alarm alarm, bool on);
  void on_commit_cut(std::size_t bytes);
  void on_commit_synced();

 private:
  // In full commits. Together these keep sockets moving through about eight seconds of a disk that has hung.
  static constexpr std::size_t fewest_ticks_per_commit = 5;
  static constexpr std::size_t most_commits_waiting = 32;

  void on_due(TimePoint) override;
  void wake_waiters();

  const storage::Store& store_;
  Timers& timers_;
  const TimePoint& now_;
  const Limits& limits_;
  std::bitset<3> alarms_;
  List<Waiter> waiters_;
  std::size_t allowance_;
  std::size_t bytes_per_tick_;
  std::size_t writing_bytes_ = 0;
  TimePoint writing_since_;
};

}  // namespace leveret
