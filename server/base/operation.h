#pragma once

#include <exception>
#include <utility>

#include "server/base/scheduler.h"

namespace leveret {

// A change to the broker that lands in one commit. Make one wherever a command, a timer or a request enters the core.
// Its end runs the follow-ups, and no commit is cut while it is open, so a move is never split between commits.
// Operations may nest, as each publish of a transaction does. An inner one's end runs the outer one's follow-ups too.
class Operation {
 public:
  explicit Operation(Scheduler& scheduler) : followups_(&scheduler.followups()) { ++followups_->open_operations_; }
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  // A follow-up may read damaged data, and throw storage::Error.
  ~Operation() noexcept(false) { end(); }

  // If an exception is in flight, the follow-ups are left to the next turn, which runs them before it cuts a commit.
  void end() {
    Followups* followups = std::exchange(followups_, nullptr);
    if (followups == nullptr) return;
    if (!followups->empty() && std::uncaught_exceptions() == 0) followups->run();
    --followups->open_operations_;
  }

 private:
  Followups* followups_;
};

}  // namespace leveret
