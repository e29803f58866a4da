#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <optional>

#include "server/base/intrusive.h"
#include "server/base/slice.h"

namespace leveret {

class Scheduler;

class Followup : public ListHook<Followup> {
 public:
  virtual void on_follow_up() = 0;

 protected:
  ~Followup() = default;
};

// Work that an operation causes but must postpone: a dead letter may come back to the queue that is dropping it, and
// requeued messages must all be in place before any is delivered again. Operation::end() runs the follow-ups.
class Followups {
 public:
  // A follow-up runs only when none of an earlier stage is waiting.
  enum class Stage : std::uint8_t { dead_letters, exchanges, queues, clients };

  explicit Followups(Scheduler& scheduler) : scheduler_(scheduler) {}

  // Requires an open Operation. Does nothing if the follow-up is already waiting.
  void add(Followup& followup, Stage stage) {
    assert(open_operations_ > 0);
    enlist(stages_[static_cast<std::size_t>(stage)], followup);
  }
  [[nodiscard]] bool empty() const { return std::ranges::all_of(stages_, &List<Followup>::empty); }
  // Drops the waiting follow-ups, as a crash would.
  void abandon() {
    for (List<Followup>& stage : stages_) stage.clear();
  }
  // True while the broker's state may be half changed, and so must not be committed.
  [[nodiscard]] bool is_operation_unfinished() const { return open_operations_ > 0 || !empty(); }

  // A follow-up checks the steps and the time to decide whether to leave work for a later turn. The time is measured
  // from the first call of is_out_of_time() in each run.
  [[nodiscard]] std::size_t steps_in_this_run() const { return steps_; }
  [[nodiscard]] bool is_out_of_time();

 private:
  friend class Operation;

  void run();

  Scheduler& scheduler_;
  std::array<List<Followup>, 4> stages_;
  std::size_t open_operations_ = 0;
  std::size_t steps_ = 0;
  std::optional<Slice> time_;
};

}  // namespace leveret
