#pragma once

#include <functional>
#include <optional>
#include <string>

#include "server/cluster/ids.h"
#include "storage/database.h"

namespace leveret::cluster {

// A node's data directory, and the threads that wait for it.
class Disk {
 public:
  struct Job {
    std::function<void()> work;
    // Called later on the node's thread, with the text of any storage::Error that `work` threw.
    std::function<void(const std::optional<std::string>& failure)> done;
  };

  // These jobs run one at a time, and are reported in order. Each job is destroyed on the node's thread.
  virtual void run_in_order(Job job) = 0;
  // These jobs read snapshots, and do not hold up the others.
  virtual void run_aside(Job job) = 0;

  // Only the work of an ordered job may call the rest.

  // Opens the database and returns its disk id, making either if there is none. Nothing is changed before this call.
  [[nodiscard]] virtual DiskId open() = 0;
  [[nodiscard]] virtual storage::Database& database() = 0;
  // Starts a second database, empty or as a copy of the first. It is lost in a crash, and replaces any earlier one.
  [[nodiscard]] virtual storage::Database& begin_incoming(bool is_empty) = 0;
  // Atomically makes the second database the first. The disk id stays.
  virtual void adopt_incoming() = 0;
  virtual void drop_incoming() = 0;

 protected:
  ~Disk() = default;
};

}  // namespace leveret::cluster
