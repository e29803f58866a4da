#pragma once

#include <array>
#include <functional>
#include <memory>

#include "server/cluster/disk.h"
#include "server/cluster/messages.h"
#include "storage/run_record.h"

namespace leveret::cluster {

// Whether records of this kind mean anything on another node.
[[nodiscard]] constexpr bool is_replicated(storage::Space space) {
  return space != storage::Space::commit && !storage::is_spilled(space);
}

// What a database says about its place in a cluster.
struct StoredState {
  [[nodiscard]] static std::array<storage::KeyRange, 3> ranges();
  // Call this with each record in ranges().
  void read(const storage::Key& key, std::string_view value);

  bool has_data = false;  // False until a broker's records have been written.
  storage::CommitRecord commit;
  std::vector<KeyLog::Entry> recent;  // Oldest first.
};

// This node's copy of the data. Its calls take effect in order, on the disk's thread, and each callback is called only
// on success. After a failure nothing more is written until promise() succeeds, so the copy never has a gap.
// Invariant: whatever crash or failure comes, the database holds exactly the commits up to its last key log entry.
class Replica {
 public:
  using Callback = std::function<void()>;

  // `disk_id` and `stored` have been read without opening the database.
  Replica(Disk& disk, DiskId disk_id, const StoredState& stored);

  [[nodiscard]] DiskId disk_id() const { return disk_id_; }
  [[nodiscard]] bool has_data() const { return has_data_; }
  [[nodiscard]] ClusterId cluster() const { return cluster_; }
  [[nodiscard]] Term promised_term() const { return promised_term_; }
  // Includes the commits that are still being written.
  [[nodiscard]] KeyLog& log() { return log_; }
  [[nodiscard]] const KeyLog& log() const { return log_; }
  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] bool is_idle() const { return jobs_ == 0; }
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

  void open(Callback done);
  // Stores that the copy belongs to `cluster` and will take no commit from a term before `term`. It drops an unfinished
  // transfer and what an earlier broker spilled. When it is done, log() is exactly what the disk has.
  void promise(ClusterId cluster, Term term, Callback done);
  // Requires that the commit ends with `entry`'s record.
  void append(KeyLog::Entry entry, storage::Commit commit, Callback done);
  // The copy does not change until the transfer's last piece is applied.
  void apply(Piece piece, Callback done);
  // Passes on a snapshot that has every commit in log().
  void take_snapshot(std::function<void(std::shared_ptr<storage::Snapshot>)> done);

 private:
  class Writer;

  void run(std::function<void(Writer&)> work, Callback done);
  // Like run(), and then reads the stored state again.
  void run_and_reload(std::function<void(Writer&)> work, Callback done);
  void load(const StoredState& stored);

  Disk& disk_;
  std::shared_ptr<Writer> writer_;
  DiskId disk_id_;
  bool has_data_ = false;
  ClusterId cluster_{};
  Term promised_term_ = 0;
  KeyLog log_;
  bool is_open_ = false;
  std::size_t jobs_ = 0;
  std::optional<std::string> failure_;
};

}  // namespace leveret::cluster
