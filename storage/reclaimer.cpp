#include "storage/reclaimer.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace leveret::storage {

Reclaimer::Reclaimer(std::function<void()> reclaim)
    : reclaim_(std::move(reclaim)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Reclaimer::note_commit(bool deletes) {
  written_ = true;
  if (deletes) deleted_ = true;
}

// Reclaims after one quiet second or ten busy seconds, and then rests for ten times as long as reclaiming took.
void Reclaimer::run(const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds quiet_time{1};
  constexpr int most_busy_rounds = 10;

  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopping;
  Clock::duration rest{};
  int busy_rounds = 0;
  while (!stopping.wait_for(lock, stop, quiet_time + std::exchange(rest, {}), [&] { return stop.stop_requested(); })) {
    if (written_.exchange(false) && ++busy_rounds < most_busy_rounds) continue;
    busy_rounds = 0;
    if (!deleted_.exchange(false)) continue;
    const Clock::time_point start = Clock::now();
    reclaim_();
    rest = 10 * (Clock::now() - start);
  }
}

}  // namespace leveret::storage
