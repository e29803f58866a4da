#include "tests/faults/faulty_disk.h"

#include <cstdlib>
#include <filesystem>
#include <thread>

namespace leveret::test {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// Nothing reaches the real disk's platters: only cut_power() decides what is lost.
IOStatus FaultyDisk::sync(const auto& take_effect, std::uint64_t bytes) {
  std::unique_lock lock(mutex_);
  const std::chrono::microseconds duration(faults_.bytes_per_second > 0 ? bytes * 1'000'000 / faults_.bytes_per_second
                                                                        : random_() % 1000);
  lock.unlock();
  std::this_thread::sleep_for(duration);
  lock.lock();
  if (faults_.fails_syncs) return IOStatus::IOError("While fdatasync", "Input/output error");
  take_effect();
  return IOStatus::OK();
}

class FaultyDisk::File final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  File(FaultyDisk& disk, std::unique_ptr<FSWritableFile> real, std::shared_ptr<FileState> state)
      : FSWritableFileOwnerWrapper(std::move(real)), disk_(disk), state_(std::move(state)) {}

  using FSWritableFileOwnerWrapper::Append;
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, IODebugContext* debug) override {
    const std::scoped_lock lock(disk_.mutex_);
    const bool fails = disk_.faults_.fails_writes;
    const std::size_t size = fails && !data.empty() ? disk_.random_() % data.size() : data.size();
    state_->size += size;
    const IOStatus status = target()->Append({data.data(), size}, options, debug);
    return fails ? IOStatus::NoSpace("While appending to file") : status;
  }

  IOStatus Sync(const IOOptions&, IODebugContext*) override {
    return disk_.sync(
        [this] {
          if (!state_->is_log || !disk_.faults_.skips_syncs) state_->synced = state_->size;
        },
        state_->size - state_->synced);
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override { return Sync(options, debug); }

 private:
  FaultyDisk& disk_;
  std::shared_ptr<FileState> state_;
};

class FaultyDisk::Folder final : public rocksdb::FSDirectory {
 public:
  explicit Folder(FaultyDisk& disk) : disk_(disk) {}

  IOStatus Fsync(const IOOptions&, IODebugContext*) override {
    return disk_.sync(
        [this] {
          for (const auto& [path, state] : disk_.files_) state->listed = true;
        },
        0);
  }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }

 private:
  FaultyDisk& disk_;
};

void FaultyDisk::set_faults(const Faults& faults) {
  const std::scoped_lock lock(mutex_);
  faults_ = faults;
}

void FaultyDisk::cut_power() {
  const std::scoped_lock lock(mutex_);
  // With syncs skipped, two logs may have unsynced bytes. Losing the first and keeping the second, or a log and the
  // manifest's record of its table, would be damage that the broker reports, and not the silent loss to be shown.
  bool has_cut_a_log = false;
  for (const auto& [path, state] : files_) {
    if (faults_.skips_syncs && !state->is_log) continue;
    const std::uint64_t unsynced = state->size - state->synced;
    const bool follows_a_gap =
        faults_.skips_syncs && state->is_log && std::exchange(has_cut_a_log, has_cut_a_log || unsynced > 0);
    if (!state->listed && random_() % 2 == 0) {
      std::filesystem::remove(path);
    } else if (unsynced > 0) {
      std::filesystem::resize_file(path,
                                   state->synced + (follows_a_gap || random_() % 2 == 0 ? 0 : random_() % unsynced));
      // Zeros over several commits would also be reported as damage.
      if (state->is_log && !faults_.skips_syncs && random_() % 2 == 0) std::filesystem::resize_file(path, state->size);
    }
  }
  std::_Exit(EXIT_SUCCESS);
}

IOStatus FaultyDisk::NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                     std::unique_ptr<rocksdb::FSWritableFile>* result, IODebugContext* debug) {
  const std::scoped_lock lock(mutex_);
  IOStatus status = target()->NewWritableFile(path, options, result, debug);
  if (status.ok()) {
    *result =
        std::make_unique<File>(*this, std::move(*result),
                               files_[path] = std::make_shared<FileState>(FileState{.is_log = path.ends_with(".log")}));
  }
  return status;
}

IOStatus FaultyDisk::NewDirectory(const std::string&, const IOOptions&, std::unique_ptr<rocksdb::FSDirectory>* result,
                                  IODebugContext*) {
  *result = std::make_unique<Folder>(*this);
  return IOStatus::OK();
}

// A rename is taken to reach the disk at once, after the folder's earlier changes, as on a journalling file system.
IOStatus FaultyDisk::RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                                IODebugContext* debug) {
  const std::scoped_lock lock(mutex_);
  files_.erase(to);
  if (const auto moved = files_.extract(from)) files_[to] = moved.mapped();
  for (const auto& [path, state] : files_) state->listed = true;
  return target()->RenameFile(from, to, options, debug);
}

IOStatus FaultyDisk::DeleteFile(const std::string& path, const IOOptions& options, IODebugContext* debug) {
  const std::scoped_lock lock(mutex_);
  files_.erase(path);
  return target()->DeleteFile(path, options, debug);
}

}  // namespace leveret::test
