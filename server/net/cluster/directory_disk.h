#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>
#include <mutex>
#include <optional>

#include "server/cluster/disk.h"
#include "storage/rocks_database.h"

namespace leveret {

// A node's disk: a data directory with RocksDB, one thread that writes to it, and one that reads snapshots.
class DirectoryDisk final : public cluster::Disk {
 public:
  // Claims the directory, and changes no data in it. Throws storage::Error.
  DirectoryDisk(boost::asio::io_context& io, const std::filesystem::path& path, storage::DatabaseOptions options);
  ~DirectoryDisk();

  // Only for use before the first job.
  [[nodiscard]] const storage::DataDirectory& directory() const { return directory_; }
  // Any thread may call this. Throws storage::Error if no database is open.
  [[nodiscard]] std::unique_ptr<storage::Snapshot> snapshot();

  void run_in_order(Job job) override { run(writer_, std::move(job)); }
  void run_aside(Job job) override { run(reader_, std::move(job)); }
  [[nodiscard]] cluster::DiskId open() override;
  [[nodiscard]] storage::Database& database() override;
  [[nodiscard]] storage::Database& begin_incoming(bool is_empty) override;
  void adopt_incoming() override;
  void drop_incoming() override;

 private:
  void run(boost::asio::thread_pool& thread, Job job);

  boost::asio::io_context& io_;
  storage::DatabaseOptions options_;
  storage::DataDirectory directory_;
  std::mutex replacing_;  // Held while `database_` changes, and by other threads while they use it.
  std::unique_ptr<storage::Database> database_;
  std::optional<storage::DataDirectory> incoming_directory_;
  std::unique_ptr<storage::Database> incoming_;
  boost::asio::thread_pool writer_{1};
  boost::asio::thread_pool reader_{1};
};

}  // namespace leveret
