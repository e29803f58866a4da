#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "tools/leveretctl/moving/shovel.h"

namespace leveret::ctl {

struct CacheCopy {
  Address broker;
  std::string cache;
  std::vector<std::string> keys;  // Keys or patterns. In the target, all that match belong to the copy.
  Target target;
  bool overwrites = false;  // Starts from nothing, even if the target has values from elsewhere.
  bool is_backlog_only = false;
  std::optional<std::chrono::milliseconds> idle_timeout;
};

// Makes the target equal to the cache, and keeps it so until a stop is requested. Both brokers must be Leveret.
// Throws std::runtime_error if it cannot start, or gives up.
void run_cache_copy(const CacheCopy& copy, const OnMoved& on_moved);

}  // namespace leveret::ctl
