#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

#include "tools/leveretctl/context.h"
#include "tools/leveretctl/waiting.h"
#include "tools/leveretctl/worker/job.h"

namespace leveret::ctl {

// Gives a job that is about to be dead-lettered the cause of its failure.
//
// basic.reject can add nothing to a message, so this publishes the dead letter itself, and the worker acknowledges the
// job once that is confirmed. Whatever this does not park, the worker rejects, and the broker dead-letters without the
// cause. It publishes on a connection of its own, which the broker may block or close without harm to the worker's.
class Parking {
 public:
  Parking(const Context& context, const Address& address, const WorkerOptions& options)
      : context_(context), address_(address), options_(options) {}

  // The number of the worker's connection, or zero if it has none to Leveret.
  void set_link_number(std::uint64_t number) { link_number_ = number; }
  // For the jobs' threads. Returns the delivery tags of the messages whose copies are confirmed.
  [[nodiscard]] std::set<std::uint64_t> park(const Job& job, const Outcome& outcome, std::uint64_t link_number);

 private:
  // Returns an empty object while the API is not being asked.
  [[nodiscard]] json::object look_up_queue(std::uint64_t link_number);
  void require_no_alarm();
  void note_obstacle(const std::string& cause);

  const Context& context_;
  const Address& address_;
  const WorkerOptions& options_;
  std::atomic<std::uint64_t> link_number_ = 0;

  std::mutex mutex_;  // Guards the rest.
  std::unique_ptr<ApiClient> api_;
  std::uint64_t api_link_number_ = 0;
  Clock::time_point next_look_up_;
  std::string last_obstacle_;
};

}  // namespace leveret::ctl
