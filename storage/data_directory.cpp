#include "storage/data_directory.h"

#include <cerrno>
#include <fcntl.h>
#include <fmt/core.h>
#include <fstream>
#include <linux/magic.h>
#include <string>
#include <sys/file.h>
#include <sys/vfs.h>
#include <system_error>
#include <unistd.h>

#include "storage/error.h"

namespace leveret::storage {
namespace {

constexpr const char* unfinished_format_file = "FORMAT.new";
constexpr const char* repair_folder = "repair.partial";
constexpr const char* replaced_folder = "db.replaced";
constexpr const char* disk_id_file = "db/DISK";
constexpr const char* unfinished_disk_id_file = "db/DISK.new";

[[noreturn]] void fail_to(const char* action, const std::filesystem::path& path, int cause) {
  throw Error(
      fmt::format("cannot {} data directory {}: {}", action, path.string(), std::generic_category().message(cause)));
}

void require_success(bool succeeded, const char* action, const std::filesystem::path& path) {
  if (!succeeded) fail_to(action, path, errno);
}

// Returns 0 for a directory whose creation has not finished.
int read_stored_version(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path / format_file)) {
    if (std::filesystem::exists(path / "db") && !std::filesystem::exists(path / unfinished_format_file))
      throw Error(fmt::format("data directory {} has a db folder but no {} file", path.string(), format_file));
    return 0;
  }
  std::ifstream file(path / format_file);
  require_success(file.is_open(), "read the format of", path);
  std::string product;
  int version = 0;
  if (!(file >> product >> version) || product != "leveret" || version < 1) {
    throw Error(fmt::format("{} does not name a Leveret format version", (path / format_file).string()));
  }
  if (version > format_version) {
    throw Error(fmt::format("data directory {} is in format version {}, newer than this Leveret's {}: upgrade Leveret",
                            path.string(), version, format_version));
  }
  return version;
}

void require_database_in(const std::filesystem::path& path) {
  if (std::filesystem::exists(path / "db") || std::filesystem::exists(path / replaced_folder)) return;
  if (std::filesystem::exists(path / repair_folder / "db"))
    throw Damage(fmt::format("the repair of data directory {} is unfinished", path.string()));
  throw Error(
      fmt::format("data directory {} has lost its db folder: restore a backup, or remove {} to start with no data",
                  path.string(), format_file));
}

// Requires an absolute path, so that one of its parents exists.
void check_can_be_created(const std::filesystem::path& path) {
  std::filesystem::path parent = path;
  std::error_code error;
  while (!std::filesystem::exists(std::filesystem::symlink_status(parent, error))) {
    if (error != std::errc::no_such_file_or_directory) fail_to("create", path, error.value());
    parent = parent.parent_path();
  }
  if (!std::filesystem::is_directory(parent, error)) fail_to("create", path, ENOTDIR);
  require_success(::access(parent.c_str(), W_OK | X_OK) == 0, "create", path);
  // Root passes the check of permissions even in the kernel's own file systems, where nobody can make a folder.
  struct statfs file_system{};
  if (::statfs(parent.c_str(), &file_system) == 0 &&
      (file_system.f_type == PROC_SUPER_MAGIC || file_system.f_type == SYSFS_MAGIC))
    fail_to("create", path, EPERM);
}

}  // namespace

DataDirectory::Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

DataDirectory::DataDirectory(const std::filesystem::path& path)
    : path_(std::filesystem::absolute(path).lexically_normal()), lock_(create_and_open()) {
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    require(errno == EWOULDBLOCK, "lock");
    throw Error(fmt::format("data directory {} is locked: another broker is using it", path_.string()));
  }
  require(::access(path_.c_str(), W_OK | X_OK) == 0, "write to");
  stored_version_ = read_stored_version(path_);
  if (is_being_created()) prepare_format();
  finish_replacing();
}

int DataDirectory::create_and_open() const {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (error) throw Error(fmt::format("cannot create data directory {}: {}", path_.string(), error.message()));
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  require(descriptor >= 0, "open");
  return descriptor;
}

bool DataDirectory::check(const std::filesystem::path& path) {
  std::error_code unknown;
  if (!std::filesystem::is_directory(path, unknown)) {
    check_can_be_created(path);
    return false;
  }
  require_success(::access(path.c_str(), R_OK | W_OK | X_OK) == 0, "write to", path);
  if (read_stored_version(path) == 0) return false;
  require_database_in(path);
  return true;
}

void DataDirectory::require_database() const {
  if (!is_being_created()) require_database_in(path_);
}

std::filesystem::path DataDirectory::repair_path() const { return path_ / repair_folder; }

void DataDirectory::prepare_format() {
  write_file(unfinished_format_file, fmt::format("leveret {}\n", format_version));
  require(::fsync(lock_.get()) == 0, "write to");
}

void DataDirectory::write_file(const char* name, const std::string& text) const {
  const Descriptor file(::openat(lock_.get(), name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  require(
      file.get() >= 0 && ::write(file.get(), text.data(), text.size()) == std::ssize(text) && ::fsync(file.get()) == 0,
      "write to");
}

void DataDirectory::write_format() {
  if (stored_version_ == format_version) return;
  if (!is_being_created()) prepare_format();
  require(::renameat(lock_.get(), unfinished_format_file, lock_.get(), format_file) == 0 && ::fsync(lock_.get()) == 0 &&
              sync_parent(),
          "write to");
  stored_version_ = format_version;
}

void DataDirectory::give_database_to(DataDirectory& other) {
  require(::rename(database_path().c_str(), other.database_path().c_str()) == 0 && ::fsync(other.lock_.get()) == 0 &&
              ::fsync(lock_.get()) == 0,
          "move the database of");
}

void DataDirectory::replace_database(DataDirectory& other) {
  require(::renameat(lock_.get(), "db", lock_.get(), replaced_folder) == 0, "move the database of");
  try {
    other.give_database_to(*this);
  } catch (const Error&) {
    finish_replacing();
    throw;
  }
  finish_replacing();
}

// The old database is deleted if the new one has arrived, and is otherwise put back.
void DataDirectory::finish_replacing() {
  if (::faccessat(lock_.get(), replaced_folder, F_OK, 0) != 0) return;
  if (::faccessat(lock_.get(), "db", F_OK, 0) != 0) {
    require(::renameat(lock_.get(), replaced_folder, lock_.get(), "db") == 0, "move the database of");
  }
  require(::fsync(lock_.get()) == 0, "write to");
  std::error_code error;
  std::filesystem::remove_all(path_ / replaced_folder, error);
  if (error) fail_to("delete the old database of", path_, error.value());
}

std::uint64_t DataDirectory::disk_id() const {
  std::ifstream file(path_ / disk_id_file);
  require(file.is_open() || errno == ENOENT, "read the disk id of");
  std::uint64_t id = 0;
  file >> std::hex >> id;
  return id;
}

void DataDirectory::write_disk_id(std::uint64_t id) {
  write_file(unfinished_disk_id_file, fmt::format("{:016x}\n", id));
  require(::renameat(lock_.get(), unfinished_disk_id_file, lock_.get(), disk_id_file) == 0 && sync_folder("db"),
          "write to");
}

bool DataDirectory::forget_disk_id() {
  if (::unlinkat(lock_.get(), disk_id_file, 0) != 0) {
    require(errno == ENOENT, "write to");
    return false;
  }
  require(sync_folder("db"), "write to");
  return true;
}

void DataDirectory::rename(const std::filesystem::path& path) {
  require(::rename(path_.c_str(), path.c_str()) == 0 && sync_parent(), "rename");
  path_ = path;
}

// A parent that the broker may not read cannot be synced, and is no reason to refuse the directory.
bool DataDirectory::sync_folder(const char* name) const {
  const Descriptor folder(::openat(lock_.get(), name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder.get() < 0 ? errno == EACCES : ::fsync(folder.get()) == 0;
}

void DataDirectory::require(bool succeeded, const char* action) const { require_success(succeeded, action, path_); }

}  // namespace leveret::storage
