#pragma once

#include <cerrno>
#include <system_error>

namespace leveret::perf {

// Returns a system call's result, or throws if the call has failed.
int checked(auto result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "a system call has failed");
  return static_cast<int>(result);
}

}  // namespace leveret::perf
