#pragma once

#include <memory>
#include <rocksdb/file_system.h>
#include <string>
#include <utility>

namespace leveret::storage {

// RocksDB reports damage to a log or a blob file without saying which. This remembers what each thread last read.
class ReadTracker final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  [[nodiscard]] static std::string& last_read() {
    thread_local std::string path;
    return path;
  }

  [[nodiscard]] const char* Name() const override { return "ReadTracker"; }

  rocksdb::IOStatus NewSequentialFile(const std::string& path, const rocksdb::FileOptions& options,
                                      std::unique_ptr<rocksdb::FSSequentialFile>* result,
                                      rocksdb::IODebugContext* debug) override {
    last_read() = path;
    return target()->NewSequentialFile(path, options, result, debug);
  }

  rocksdb::IOStatus NewRandomAccessFile(const std::string& path, const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* result,
                                        rocksdb::IODebugContext* debug) override {
    last_read() = path;
    rocksdb::IOStatus status = target()->NewRandomAccessFile(path, options, result, debug);
    if (status.ok()) *result = std::make_unique<File>(std::move(*result), path);
    return status;
  }

 private:
  class File final : public rocksdb::FSRandomAccessFileOwnerWrapper {
   public:
    File(std::unique_ptr<FSRandomAccessFile> real, std::string path)
        : FSRandomAccessFileOwnerWrapper(std::move(real)), path_(std::move(path)) {}

    rocksdb::IOStatus Read(std::uint64_t offset, std::size_t size, const rocksdb::IOOptions& options,
                           rocksdb::Slice* result, char* scratch, rocksdb::IODebugContext* debug) const override {
      last_read() = path_;
      return target()->Read(offset, size, options, result, scratch, debug);
    }

   private:
    std::string path_;
  };
};

}  // namespace leveret::storage
