#include "storage/data_directory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <system_error>

#include "storage/error.h"

namespace leveret::storage {
namespace {

constexpr const char* format_file = "FORMAT";
constexpr const char* unfinished_format_file = "FORMAT.new";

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
  if (std::filesystem::exists(path_ / format_file)) {
    stored_version_ = read_format();
  } else if (std::filesystem::exists(database_path()) && !std::filesystem::exists(path_ / unfinished_format_file)) {
    throw Error(fmt::format("data directory {} has a db folder but no {} file", path_.string(), format_file));
  } else {
    prepare_format();
  }
}

int DataDirectory::create_and_open() const {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (error) throw Error(fmt::format("cannot create data directory {}: {}", path_.string(), error.message()));
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  require(descriptor >= 0, "open");
  return descriptor;
}

int DataDirectory::read_format() const {
  std::ifstream file(path_ / format_file);
  require(file.is_open(), "read the format of");
  std::string product;
  int version = 0;
  if (!(file >> product >> version) || product != "leveret" || version < 1) {
    throw Error(fmt::format("{} does not name a Leveret format version", (path_ / format_file).string()));
  }
  if (version > format_version) {
    throw Error(fmt::format("data directory {} is in format version {}, newer than this Leveret's {}: upgrade Leveret",
                            path_.string(), version, format_version));
  }
  return version;
}

void DataDirectory::prepare_format() {
  const std::string text = fmt::format("leveret {}\n", format_version);
  const Descriptor file(::openat(lock_.get(), unfinished_format_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  require(file.get() >= 0 && ::write(file.get(), text.data(), text.size()) == std::ssize(text) &&
              ::fsync(file.get()) == 0 && ::fsync(lock_.get()) == 0,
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

void DataDirectory::rename(const std::filesystem::path& path) {
  require(::rename(path_.c_str(), path.c_str()) == 0 && sync_parent(), "rename");
  path_ = path;
}

bool DataDirectory::sync_parent() const {
  const Descriptor parent(::openat(lock_.get(), "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return parent.get() < 0 || ::fsync(parent.get()) == 0;
}

void DataDirectory::require(bool succeeded, const char* action) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  throw Error(fmt::format("cannot {} data directory {}: {}", action, path_.string(), cause));
}

}  // namespace leveret::storage
