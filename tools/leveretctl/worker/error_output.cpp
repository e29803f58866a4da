#include "tools/leveretctl/worker/error_output.h"

#include <array>
#include <cstdio>
#include <fcntl.h>
#include <mutex>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <system_error>
#include <thread>
#include <unistd.h>

#include "common/descriptor_limit.h"
#include "tools/leveretctl/output.h"

namespace leveret::ctl {

struct ErrorPipe::Reader {
  int descriptor = -1;
  std::mutex mutex;  // Is held to read, so that what is found to be available stays so.
  std::string kept;

  ~Reader() { ::close(descriptor); }

  // Requires the mutex. Returns false if the pipe was empty.
  bool copy_available() {
    int available = 0;
    if (::ioctl(descriptor, FIONREAD, &available) < 0 || available == 0) return false;
    std::string bytes(static_cast<std::size_t>(available), '\0');
    if (::read(descriptor, bytes.data(), bytes.size()) != available) return false;
    std::fwrite(bytes.data(), 1, bytes.size(), stderr);
    append_keeping_end(kept, bytes, error_output_bytes);
    return true;
  }

  void copy_to_the_end() {
    for (bool is_open = true; is_open;) {
      pollfd watched{descriptor, POLLIN, 0};
      ::poll(&watched, 1, -1);
      const std::scoped_lock lock(mutex);
      is_open = copy_available() || (watched.revents & POLLHUP) == 0;
    }
  }
};

ErrorPipe::ErrorPipe() : reader_(std::make_shared<Reader>()) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe for a job's errors");
  reader_->descriptor = ends[0];
  write_end_ = ends[1];
  // Commands inherit the limit on open files, so it is raised only when hundreds run at once.
  if (write_end_ > FD_SETSIZE / 2) raise_descriptor_limit();
  std::thread([reader = reader_] { reader->copy_to_the_end(); }).detach();
}

ErrorPipe::~ErrorPipe() { ::close(write_end_); }

std::string ErrorPipe::flush() {
  const std::scoped_lock lock(reader_->mutex);
  reader_->copy_available();
  return reader_->kept;
}

}  // namespace leveret::ctl
