#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <string>

namespace leveret {

// Shares out the process's file descriptors, so that clients cannot take those that storage needs. A new descriptor is
// always the lowest one free, so refusing sockets with high numbers keeps the top of the range for files.
struct DescriptorBudget {
  int limit;
  int database_files;
  int first_dropped;  // A socket numbered this or higher is closed at once.
  int first_refused;  // One from this up is kept just long enough to tell the client why.

  [[nodiscard]] std::string refusal() const {
    return "connection limit reached: the broker may open " + std::to_string(limit) + " file descriptors";
  }

  // Also raises the soft limit to the hard one.
  [[nodiscard]] static DescriptorBudget claim() {
    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
    const int limit = static_cast<int>(std::min<rlim_t>(files.rlim_max, 1U << 30U));
    const int database_files = std::clamp(limit / 8, 20, 256);
    return {limit, database_files, limit - database_files, limit - database_files - database_files / 4};
  }
};

}  // namespace leveret
