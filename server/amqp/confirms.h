#pragma once

#include <cstdint>
#include <vector>

#include "server/amqp/channel_context.h"

namespace leveret {

// One channel's publisher confirms. They go out in order, one frame for each run of publishes with the same answer.
// Invariant: no publish is confirmed before the commit that it needs is synced.
class Confirms final : private storage::SyncWaiter {
 public:
  explicit Confirms(ChannelScope& scope) : scope_(scope), store_(scope.broker().store()) {}

  void record(const PublishResult& result) {
    const storage::CommitNumber commit = result.needs_sync ? store_.open_commit() : storage::CommitNumber{};
    if (runs_.empty() || runs_.back().refused != result.refused || runs_.back().commit < commit) {
      runs_.push_back({0, commit, result.refused});
    }
    runs_.back().last_tag = ++published_;
  }

  [[nodiscard]] std::uint64_t unconfirmed() const { return published_ - confirmed_; }

  // Sends those that are due, and has the rest sent when they are.
  void flush();

 private:
  struct Run {
    std::uint64_t last_tag;
    storage::CommitNumber commit;
    bool refused;
  };

  void on_sync() override { flush(); }

  ChannelScope& scope_;
  storage::Store& store_;
  std::vector<Run> runs_;
  std::uint64_t published_ = 0;
  std::uint64_t confirmed_ = 0;
};

}  // namespace leveret
