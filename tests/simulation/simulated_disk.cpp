#include "tests/simulation/simulated_disk.h"

namespace leveret::simulation {

SimulatedDisk::SimulatedDisk(Process process, Volume& volume, std::function<void()> on_job)
    : process_(std::move(process)),
      world_(process_.world()),
      volume_(volume),
      on_job_(std::move(on_job)),
      failures_(world_.one_of({0U, 0U, 3U, 20U})),
      latency_(world_.one_of({1ms, 5ms, 40ms})) {
  const storage::Commit undone = std::exchange(volume.unsynced_discards, {});
  if (world_.chance(500)) volume.database.write(undone);
}

void SimulatedDisk::FaultyDatabase::write(const storage::Commit& commit) {
  disk_.change([&] {
    if (this == &disk_.first_) {
      disk_.volume_.unsynced_discards = disk_.volume_.last_write_undone = {};
      for (const storage::Commit::Change& change : commit.changes) {
        disk_.volume_.last_write_undone.changes.push_back({change.key, records_.read(change.key)});
      }
    }
    records_.write(commit);
  });
}

void SimulatedDisk::FaultyDatabase::discard(const storage::KeyRange& range) {
  disk_.change([&] {
    records_.scan(range, [&](const storage::Key& key, std::string_view value) {
      if (this != &disk_.first_) return;
      disk_.volume_.unsynced_discards.changes.push_back({key, storage::Value::of(std::string(value))});
    });
    records_.discard(range);
  });
}

void SimulatedDisk::run_in_order(Job job) {
  waiting_.push_back(std::move(job));
  if (waiting_.size() == 1) start_next_job();
}

void SimulatedDisk::start_next_job() {
  process_.after(delay(), [this] {
    auto& [job, failure] = finished_.emplace_back(std::move(waiting_.front()), std::nullopt);
    waiting_.pop_front();
    try {
      job.work();
    } catch (const storage::Error& error) {
      failure = error.what();
    }
    on_job_();
    if (!waiting_.empty()) start_next_job();
    process_.after(world_.up_to(latency_), [this] { report_next_job(); });
  });
}

void SimulatedDisk::report_next_job() {
  const auto [job, failure] = std::move(finished_.front());
  finished_.pop_front();
  job.done(failure);
}

void SimulatedDisk::run_aside(Job job) {
  process_.after(delay(), [this, job = std::move(job)] {
    if (world_.fault(failures_)) return job.done("a read failed");
    job.work();
    job.done(std::nullopt);
  });
}

cluster::DiskId SimulatedDisk::open() {
  change([&] { volume_.has_been_opened = true; });
  return volume_.id;
}

storage::Database& SimulatedDisk::begin_incoming(bool is_empty) {
  world_.count(is_empty ? "whole copies" : "transfers in several pieces");
  change([&] { incoming_ = is_empty ? test::MemoryDatabase() : volume_.database; });
  return second_;
}

void SimulatedDisk::adopt_incoming() {
  change([&] {
    volume_.database = std::exchange(incoming_, {});
    volume_.unsynced_discards = volume_.last_write_undone = {};
  });
}

void SimulatedDisk::change(const std::function<void()>& step) {
  if (!world_.fault(world_.now() < volume_.failing_until ? 500 : failures_)) return step();
  world_.count("failed writes");
  const bool takes_effect = world_.chance(500);
  if (takes_effect) step();
  throw storage::Error(takes_effect ? "a write failed, but reached the disk" : "a write failed");
}

Milliseconds SimulatedDisk::delay() {
  const Milliseconds stall = world_.has_faults() ? std::max(volume_.stalled_until - world_.now(), 0ms) : 0ms;
  return stall + volume_.slowness + world_.up_to(world_.fault(failures_) ? 1500ms : latency_);
}

}  // namespace leveret::simulation
