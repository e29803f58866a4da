#include "server/net/cluster/directory_disk.h"

#include <boost/asio/post.hpp>
#include <fmt/core.h>
#include <random>

#include "storage/backup.h"
#include "storage/error.h"

namespace leveret {
namespace {

std::uint64_t random_disk_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

void remove_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error) throw storage::Error(fmt::format("cannot delete {}: {}", path.string(), error.message()));
}

}  // namespace

DirectoryDisk::DirectoryDisk(boost::asio::io_context& io, const std::filesystem::path& path,
                             storage::DatabaseOptions options)
    : io_(io), options_(std::move(options)), directory_(path) {}

// A job that has not begun is dropped, as by a crash. Its outcome has been promised to nobody.
DirectoryDisk::~DirectoryDisk() {
  for (boost::asio::thread_pool* thread : {&writer_, &reader_}) {
    thread->stop();
    thread->join();
  }
}

// The job goes back whole, since it may hold messages, whose reference counts belong to the node's thread.
void DirectoryDisk::run(boost::asio::thread_pool& thread, Job job) {
  boost::asio::post(thread, [this, job = std::make_unique<Job>(std::move(job))]() mutable {
    std::optional<std::string> failure;
    try {
      job->work();
    } catch (const storage::Error& error) {
      failure = error.what();
    } catch (const std::filesystem::filesystem_error& error) {
      failure = error.what();
    }
    boost::asio::post(io_, [job = std::move(job), failure = std::move(failure)] { job->done(failure); });
  });
}

std::unique_ptr<storage::Snapshot> DirectoryDisk::snapshot() {
  const std::scoped_lock lock(replacing_);
  return database().snapshot();
}

cluster::DiskId DirectoryDisk::open() {
  const std::scoped_lock lock(replacing_);
  database_.reset();
  database_ = storage::open_rocks_database(directory_, options_);
  if (directory_.disk_id() == 0) directory_.write_disk_id(random_disk_id());
  return cluster::DiskId{directory_.disk_id()};
}

storage::Database& DirectoryDisk::database() {
  if (!database_) throw storage::Error("the database is not open");
  return *database_;
}

storage::Database& DirectoryDisk::begin_incoming(bool is_empty) {
  drop_incoming();
  if (!is_empty) storage::write_backup(database(), directory_.incoming_path());
  incoming_ = storage::open_rocks_database(incoming_directory_.emplace(directory_.incoming_path()), options_);
  return *incoming_;
}

void DirectoryDisk::adopt_incoming() {
  if (!incoming_directory_) throw storage::Error("no database has come in");
  incoming_.reset();
  incoming_directory_->write_disk_id(directory_.disk_id());
  {
    const std::scoped_lock lock(replacing_);
    database_.reset();
    directory_.replace_database(*incoming_directory_);
    database_ = storage::open_rocks_database(directory_, options_);
  }
  drop_incoming();
}

// The second folder is one that write_backup() did not finish.
void DirectoryDisk::drop_incoming() {
  incoming_.reset();
  incoming_directory_.reset();
  remove_folder(directory_.incoming_path());
  remove_folder(directory_.incoming_path() += ".partial");
}

}  // namespace leveret
