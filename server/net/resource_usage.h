#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <unistd.h>

namespace leveret {

// Asks the kernel how much memory the process has, and how much room its data directory has left.
class ResourceUsage {
 public:
  explicit ResourceUsage(std::filesystem::path data_directory) : data_directory_(std::move(data_directory)) {}

  [[nodiscard]] std::uint64_t resident_bytes() {
    std::uint64_t mapped_pages = 0;
    std::uint64_t resident_pages = 0;
    memory_statistics_.seekg(0) >> mapped_pages >> resident_pages;
    return resident_pages * static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  }

  // If free space cannot be read, it counts as ample. A write that fails still blocks publishers.
  [[nodiscard]] std::uint64_t free_disk_bytes() const {
    std::error_code unknown;
    return std::filesystem::space(data_directory_, unknown).available;
  }

 private:
  std::filesystem::path data_directory_;
  std::ifstream memory_statistics_{"/proc/self/statm"};
};

}  // namespace leveret
