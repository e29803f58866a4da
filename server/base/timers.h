#pragma once

#include <cstdint>
#include <functional>
#include <tuple>
#include <utility>

#include "server/base/clock.h"
#include "server/base/intrusive.h"

namespace leveret {

// Destroying a timer cancels it.
class Timer : public SetHook<Timer> {
 public:
  // Of timers due at the same time, the lowest rank fires first.
  explicit Timer(std::uint64_t rank = 0) : rank_(rank) {}

  // Returns `never` unless the timer is armed.
  [[nodiscard]] TimePoint due() const { return due_; }
  void cancel() {
    unlink();
    due_ = never;
  }

 protected:
  ~Timer() = default;

 private:
  friend class Timers;
  // May arm or destroy the timer.
  virtual void on_due(TimePoint was_due) = 0;

  TimePoint due_ = never;
  std::uint64_t rank_;
};

class CallbackTimer final : public Timer {
 public:
  explicit CallbackTimer(std::function<void()> callback) : callback_(std::move(callback)) {}

 private:
  // Calls a copy, because the callback may destroy this timer.
  void on_due(TimePoint) override { std::function<void()>{callback_}(); }

  std::function<void()> callback_;
};

class Timers {
 public:
  void arm(Timer& timer, TimePoint due) {
    timer.cancel();
    timer.due_ = due;
    if (due != never) armed_.insert(armed_.end(), timer);
  }

  [[nodiscard]] TimePoint next_due() const { return armed_.empty() ? never : armed_.begin()->due_; }

  // Requires that some timer is armed.
  void fire_next() {
    Timer& timer = *armed_.begin();
    const TimePoint was_due = timer.due_;
    timer.cancel();
    timer.on_due(was_due);
  }

 private:
  struct Sooner {
    bool operator()(const Timer& left, const Timer& right) const {
      return std::tie(left.due_, left.rank_) < std::tie(right.due_, right.rank_);
    }
  };

  OrderedSet<Timer, Timer, Sooner> armed_;
};

}  // namespace leveret
