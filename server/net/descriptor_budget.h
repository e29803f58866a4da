#pragma once

#include <algorithm>
#include <string>

#include "common/descriptor_limit.h"

namespace leveret {

// Shares out the process's file descriptors, so that clients cannot take those that storage needs. A new descriptor is
// always the lowest one free, so refusing sockets with high numbers keeps the top of the range for files.
struct DescriptorBudget {
  int limit;
  int database_files;
  int first_dropped;  // A socket numbered this or higher is closed at once.
  int first_refused;  // A socket numbered this or higher is kept just long enough to tell the client why it is refused.

  [[nodiscard]] std::string refusal() const {
    return "connection limit reached: the broker may open " + std::to_string(limit) + " file descriptors";
  }

  [[nodiscard]] static DescriptorBudget claim() {
    const int limit = raise_descriptor_limit();
    const int database_files = std::clamp(limit / 8, 20, 256);
    return {limit, database_files, limit - database_files, limit - database_files - database_files / 4};
  }
};

}  // namespace leveret
