#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "tools/leveretctl/waiting.h"
#include "tools/leveretctl/worker/job.h"

namespace leveret::ctl {

// Runs each job on a thread, so that the worker's own is always free to send heartbeats. A thread keeps its handler,
// and so its HTTP connection, from job to job. The methods are for the worker's thread.
class JobPool {
 public:
  struct Finished {
    Job job;
    std::uint64_t link_number;  // Its delivery tags mean something only on that connection.
    Outcome outcome{};
    std::exception_ptr failure{};
  };

  explicit JobPool(const WorkerOptions& options) : options_(options) {}

  // Counts the jobs that have been started, and not yet returned by take_finished().
  [[nodiscard]] std::size_t running() const { return running_; }
  // The descriptor is readable when a job has finished.
  [[nodiscard]] int descriptor() const { return finished_event_.descriptor(); }
  void start(Job job, std::uint64_t link_number);
  [[nodiscard]] std::vector<Finished> take_finished();

 private:
  void serve(const std::stop_token& stop);

  const WorkerOptions& options_;
  std::size_t running_ = 0;
  EventFd finished_event_;
  std::mutex mutex_;
  std::condition_variable_any has_waiting_;
  std::deque<Finished> waiting_;
  std::vector<Finished> finished_;
  std::vector<std::jthread> threads_;  // These are last, so that they end first.
};

}  // namespace leveret::ctl
