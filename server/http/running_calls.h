#pragma once

#include <functional>
#include <utility>

#include "server/base/intrusive.h"

namespace leveret::http {

// The requests whose handlers are running. A handler may keep queues and messages alive while it waits, so the broker
// must not be destroyed before they have all ended.
class RunningCalls {
 public:
  // Lives as long as one handler runs.
  class Entry : public ListHook<Entry> {
   public:
    Entry(RunningCalls& owner, std::function<void()> interrupt) : owner_(owner), interrupt_(std::move(interrupt)) {
      owner.entries_.push_back(*this);
    }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() {
      unlink();
      owner_.report_if_idle();
    }

   private:
    friend class RunningCalls;

    RunningCalls& owner_;
    std::function<void()> interrupt_;  // Ends the handler's wait, but never resumes the handler from within the call.
  };

  // Cuts every wait short, and calls `on_idle` when no handler is left. Requires that the broker is stopping, so that
  // each handler fails as it resumes.
  void interrupt(std::function<void()> on_idle) {
    on_idle_ = std::move(on_idle);
    for (const Entry& entry : entries_) entry.interrupt_();
    report_if_idle();
  }

 private:
  void report_if_idle() {
    if (entries_.empty() && on_idle_) std::exchange(on_idle_, nullptr)();
  }

  List<Entry> entries_;
  std::function<void()> on_idle_;
};

}  // namespace leveret::http
