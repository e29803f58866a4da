#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "server/base/clock.h"
#include "server/base/intrusive.h"
#include "server/base/slice.h"

namespace leveret {

class Scheduler;

// Jobs that outlast their first slice are numbered in rising order.
enum class JobNumber : std::uint64_t {};

// The jobs numbered above `after`, up to and including `last`.
struct JobRange {
  JobNumber after{};
  JobNumber last{};
};

class JobWaiter : public ListHook<JobWaiter> {
 public:
  // Called when any job ends. A waiter whose own job is still running must wait again.
  virtual void on_job_end() = 0;

 protected:
  ~JobWaiter() = default;
};

struct JobOptions {
  const void* uses = nullptr;    // An object that the job uses. Its owner checks is_any_using() before destroying it.
  bool is_atomic = false;        // No commit is cut before the job ends.
  bool suspends_queues = false;  // Consumers wait for the job, so it does not wait for a disk that is behind.
};

// Runs work that may be too long for one turn. A job is a callable that works until its Slice is over, and returns true
// when it has finished. Jobs take turns, and continue after whoever started them has gone. Unless a job is atomic, each
// of its slices must leave a state that may be committed.
class Jobs {
 public:
  explicit Jobs(Scheduler& scheduler) : scheduler_(scheduler) {}

  // Gives the job its first slice at once, so a short job finishes before this returns and allocates nothing. That
  // slice is empty if jobs that were started at the same instant have used up the time. The job is still called, so
  // that it can suspend its queues before anything else happens.
  template <typename Job>
  void run(Job job, JobOptions options = {}) {
    if (Slice slice = first_slice(); job(slice)) return;
    run_later(std::move(job), options);
  }
  template <typename Job>
  void run_later(Job job, JobOptions options = {}) {
    add(std::make_unique<RunningJob<Job>>(std::move(job)), options);
  }

  [[nodiscard]] JobNumber last_started() const { return last_started_; }
  [[nodiscard]] JobRange started_since(JobNumber before) const { return {before, last_started_}; }
  [[nodiscard]] bool is_any_running(JobRange range) const {
    const auto first = running_.upper_bound(range.after);
    return first != running_.end() && first->first <= range.last;
  }
  [[nodiscard]] bool is_any_using(const void* object) const;
  [[nodiscard]] bool blocks_commit() const { return atomic_count_ > 0; }
  void await(JobWaiter& waiter) { enlist(waiters_, waiter); }

  // Most jobs wait while the disk has no room for their writes.
  [[nodiscard]] bool can_advance(bool disk_has_room) const {
    return urgent_count_ > 0 || (disk_has_room && !running_.empty());
  }
  // Runs one slice, which all the jobs share.
  void advance(bool disk_has_room);
  // Finishes the running jobs, and makes every later job finish as soon as it starts.
  void stop_slicing();
  // Drops every job unfinished, as a crash would.
  void abandon();

 private:
  struct Running {
    virtual ~Running() = default;
    virtual bool advance(Slice& slice) = 0;
    JobOptions options;
  };
  template <typename Job>
  struct RunningJob final : Running {
    explicit RunningJob(Job its_job) : job(std::move(its_job)) {}
    bool advance(Slice& slice) override { return job(slice); }
    Job job;
  };

  [[nodiscard]] Slice start_slice() const;
  [[nodiscard]] Slice first_slice();
  void add(std::unique_ptr<Running> job, JobOptions options);
  void advance_next(Slice& slice, bool disk_has_room);

  Scheduler& scheduler_;
  std::map<JobNumber, std::unique_ptr<Running>> running_;
  JobNumber last_started_{};
  JobNumber last_advanced_{};
  std::size_t atomic_count_ = 0;
  std::size_t urgent_count_ = 0;  // The number of running jobs that never wait for the disk.
  List<JobWaiter> waiters_;
  bool is_slicing_ = true;
  // Jobs that start at the same instant share this time limit, so that starting many takes no longer than starting one.
  std::optional<Slice> starting_time_;
  TimePoint starting_at_;
};

}  // namespace leveret
