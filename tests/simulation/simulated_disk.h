#pragma once

#include <deque>

#include "server/cluster/disk.h"
#include "tests/simulation/process.h"
#include "tests/support/memory_database.h"

namespace leveret::simulation {

// What survives a power cut.
struct Volume {
  cluster::DiskId id;
  bool has_been_opened = false;
  test::MemoryDatabase database;
  storage::Commit unsynced_discards;  // Puts back what has been discarded since the last write.
  storage::Commit last_write_undone;  // Puts back what the last write changed.
  Milliseconds stalled_until{};
  Milliseconds failing_until{};
  Milliseconds slowness{};  // Added to each job, even after faults have ended.
};

// One process's use of a volume. A job's work and its report are separate events, so power can go between them.
class SimulatedDisk final : public cluster::Disk {
 public:
  // `on_job` is called after the work of each ordered job.
  SimulatedDisk(Process process, Volume& volume, std::function<void()> on_job);

  void run_in_order(Job job) override;
  void run_aside(Job job) override;
  [[nodiscard]] cluster::DiskId open() override;
  [[nodiscard]] storage::Database& database() override { return first_; }
  [[nodiscard]] storage::Database& begin_incoming(bool is_empty) override;
  void adopt_incoming() override;
  void drop_incoming() override { incoming_ = {}; }

 private:
  class FaultyDatabase final : public storage::Database {
   public:
    FaultyDatabase(SimulatedDisk& disk, test::MemoryDatabase& records) : disk_(disk), records_(records) {}

    void write(const storage::Commit& commit) override;
    void discard(const storage::KeyRange& range) override;
    std::optional<storage::Value> read(const storage::Key& key) override { return records_.read(key); }
    void scan(const storage::KeyRange& range, const Visitor& visit) override { records_.scan(range, visit); }
    void copy_to(const std::filesystem::path& folder) override { records_.copy_to(folder); }
    std::unique_ptr<storage::Snapshot> snapshot() override { return records_.snapshot(); }

   private:
    SimulatedDisk& disk_;
    test::MemoryDatabase& records_;
  };

  // Calls `step`, or throws storage::Error before or after calling it.
  void change(const std::function<void()>& step);
  [[nodiscard]] Milliseconds delay();
  void start_next_job();
  void report_next_job();

  Process process_;
  World& world_;
  Volume& volume_;
  std::function<void()> on_job_;
  unsigned failures_;  // Per thousand changes.
  Milliseconds latency_;
  test::MemoryDatabase incoming_;
  FaultyDatabase first_{*this, volume_.database};
  FaultyDatabase second_{*this, incoming_};
  std::deque<Job> waiting_;
  std::deque<std::pair<Job, std::optional<std::string>>> finished_;
};

}  // namespace leveret::simulation
