#pragma once

#include <algorithm>
#include <sys/resource.h>

namespace leveret {

// Raises the soft limit on open files to the hard limit, and returns the new limit.
inline int raise_descriptor_limit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  return static_cast<int>(std::min<rlim_t>(files.rlim_max, 1U << 30U));
}

}  // namespace leveret
