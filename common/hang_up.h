#pragma once

#include <poll.h>

namespace leveret {

// Whether the other end of a socket has closed it. Reads nothing, and does not wait.
[[nodiscard]] inline bool has_hung_up(int socket) {
  pollfd hang_up{.fd = socket, .events = POLLRDHUP};
  return ::poll(&hang_up, 1, 0) > 0;
}

// Whether the other end has reset the connection, as it also does if it is sent anything after closing.
[[nodiscard]] inline bool is_reset(int socket) {
  pollfd failure{.fd = socket};
  return ::poll(&failure, 1, 0) > 0;
}

}  // namespace leveret
