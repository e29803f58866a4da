#pragma once

#include <cstdint>
#include <vector>

#include "server/broker/router.h"
#include "server/clients/traffic_counter.h"
#include "storage/store.h"

namespace leveret {

// One publisher's messages that have yet to be confirmed, numbered from 1. They are answered in order, once for each
// run that has the same answer.
// Invariant: no publish is confirmed before the commit that it needs is synced.
class ConfirmWindow : private storage::SyncWaiter {
 public:
  void record(const PublishResult& result) {
    // In a cluster every answer waits for a commit, since only that shows that this node is still the leader.
    const bool waits = result.needs_sync || store_.is_replicated();
    const storage::CommitNumber commit = waits ? store_.open_commit() : storage::CommitNumber{};
    if (runs_.empty() || runs_.back().refused != result.refused || runs_.back().commit < commit) {
      runs_.push_back({0, commit, result.refused});
    }
    runs_.back().last = ++published_;
  }
  [[nodiscard]] std::uint64_t unconfirmed() const { return published_ - answered_; }
  // Answers the publishes whose commits are synced, and arranges to answer the rest after later syncs.
  void flush();

 protected:
  ConfirmWindow(storage::Store& store, TrafficCounter& traffic) : store_(store), traffic_(traffic) {}
  ~ConfirmWindow() = default;

 private:
  struct Run {
    std::uint64_t last;
    storage::CommitNumber commit;
    bool refused;
  };

  // Tells the client that the publishes from `first` to `last` were all refused, or all taken.
  virtual void answer(std::uint64_t first, std::uint64_t last, bool refused) = 0;
  void on_sync() override { flush(); }

  storage::Store& store_;
  TrafficCounter& traffic_;
  std::vector<Run> runs_;
  std::uint64_t published_ = 0;
  std::uint64_t counted_ = 0;
  std::uint64_t answered_ = 0;
};

}  // namespace leveret
