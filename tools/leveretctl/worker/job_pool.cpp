#include "tools/leveretctl/worker/job_pool.h"

namespace leveret::ctl {
namespace {

Handler handler_for(const WorkerOptions& options) {
  if (!options.prints) return options.url.empty() ? command_handler(options) : http_handler(options);
  return [&options](const Job& job) {
    if (options.prints_json && !job.is_batch) {
      print_line(serialize(job.attempts.front().to_json()));
    } else {
      print_body(job.input());
    }
    return Outcome();
  };
}

}  // namespace

void JobPool::start(Job job, std::uint64_t link_number) {
  if (++running_ > threads_.size()) threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  const std::scoped_lock lock(mutex_);
  waiting_.push_back({std::move(job), link_number});
  has_waiting_.notify_one();
}

std::vector<JobPool::Finished> JobPool::take_finished() {
  finished_event_.reset();
  const std::scoped_lock lock(mutex_);
  running_ -= finished_.size();
  return std::exchange(finished_, {});
}

void JobPool::serve(const std::stop_token& stop) {
  const Handler handle = handler_for(options_);
  for (std::unique_lock lock(mutex_); has_waiting_.wait(lock, stop, [this] { return !waiting_.empty(); });) {
    Finished work = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      work.outcome = handle(work.job);
    } catch (const std::exception&) {
      work.failure = std::current_exception();
    }
    lock.lock();
    finished_.push_back(std::move(work));
    finished_event_.notify();
  }
}

}  // namespace leveret::ctl
