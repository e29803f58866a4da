#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <random>
#include <rocksdb/file_system.h>
#include <string>

namespace leveret::test {

// A file system that knows which bytes have been synced, and so can lose the others as a power cut would.
class FaultyDisk final : public rocksdb::FileSystemWrapper {
 public:
  struct Faults {
    bool fails_writes = false;  // As a full disk does, part way through.
    bool fails_syncs = false;
    bool skips_syncs = false;  // Of the log, as a broker that confirmed too early would.
    std::uint64_t bytes_per_second = 0;
  };

  explicit FaultyDisk(std::uint64_t seed) : FileSystemWrapper(Default()), random_(seed) {}

  void set_faults(const Faults& faults);
  // Cuts each file at a random point after its last sync, may fill a log with zeros from there, may remove a file that
  // its folder was never synced with, and ends the process.
  [[noreturn]] void cut_power();

  [[nodiscard]] const char* Name() const override { return "FaultyDisk"; }
  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* result,
                                    rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus NewDirectory(const std::string& path, const rocksdb::IOOptions& options,
                                 std::unique_ptr<rocksdb::FSDirectory>* result,
                                 rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus RenameFile(const std::string& from, const std::string& to, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override;

 private:
  class File;
  class Folder;

  struct FileState {
    std::uint64_t size = 0;
    std::uint64_t synced = 0;
    bool is_log = false;
    bool listed = false;  // Its folder has been synced since it was created.
  };

  rocksdb::IOStatus sync(const auto& take_effect, std::uint64_t bytes);

  std::mutex mutex_;
  std::mt19937_64 random_;
  Faults faults_;
  std::map<std::string, std::shared_ptr<FileState>> files_;
};

}  // namespace leveret::test
