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

  // Those started, and not yet taken back.
  [[nodiscard]] std::size_t running() const { return running_; }
  // Readable when one has finished.
  [[nodiscard]] int descriptor() const { return bell_.descriptor(); }
  void start(Job job, std::uint64_t link_number);
  [[nodiscard]] std::vector<Finished> take_finished();

 private:
  void serve(const std::stop_token& stop);

  const WorkerOptions& options_;
  std::size_t running_ = 0;
  Bell bell_;
  std::mutex mutex_;
  std::condition_variable_any has_waiting_;
  std::deque<Finished> waiting_;
  std::vector<Finished> finished_;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace leveret::ctl
