#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace leveret::storage {

// Decides when to give back the space of deleted records, and has it done on a thread of its own. RocksDB compacts only
// as new data pushes it to, so a queue that has drained would otherwise keep its disk space for ever.
class Reclaimer {
 public:
  explicit Reclaimer(std::function<void()> reclaim);

  void note_commit(bool deletes);

 private:
  void run(const std::stop_token& stop);

  std::function<void()> reclaim_;
  std::atomic<bool> written_ = false;
  std::atomic<bool> deleted_ = true;  // The last run may have stopped before it had reclaimed.
  std::jthread thread_;
};

}  // namespace leveret::storage
