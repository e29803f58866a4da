#include "bench/perf/floors.h"

#include <array>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <system_error>
#include <thread>
#include <unistd.h>

#include "bench/perf/rounds.h"
#include "common/temporary_folder.h"

namespace leveret::perf {
namespace {

int checked(auto result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "a bare system call has failed");
  return static_cast<int>(result);
}

std::array<int, 2> connected_pair() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* general = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = checked(::socket(AF_INET, SOCK_STREAM, 0));
  checked(::bind(listener, general, size));
  checked(::listen(listener, 1));
  checked(::getsockname(listener, general, &size));
  const int near = checked(::socket(AF_INET, SOCK_STREAM, 0));
  checked(::connect(near, general, size));
  const std::array ends{near, checked(::accept(listener, nullptr, nullptr))};
  ::close(listener);
  const int on = 1;
  for (const int end : ends) ::setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return ends;
}

void copy_until_closed(int from, int to) {
  const int events = ::epoll_create1(0);
  epoll_event event{.events = EPOLLIN};
  ::epoll_ctl(events, EPOLL_CTL_ADD, from, &event);
  std::array<char, 4096> bytes{};
  for (ssize_t count = 1; count > 0;) {
    ::epoll_wait(events, &event, 1, -1);
    count = ::read(from, bytes.data(), bytes.size());
    if (count > 0) count = ::write(to, bytes.data(), static_cast<std::size_t>(count));
  }
  for (const int descriptor : {events, from, to}) ::close(descriptor);
}

}  // namespace

Result relay(const Address&, const Workload& workload) {
  const std::array in = connected_pair();
  const std::array out = connected_pair();
  const std::jthread copier(copy_until_closed, in[1], out[1]);
  std::array<char, 140> message{};
  Result result = repeat(workload, "a bare relay", [&](std::uint64_t) {
    checked(::send(in[0], message.data(), message.size(), MSG_NOSIGNAL));
    pollfd reply{out[0], POLLIN, 0};
    checked(::poll(&reply, 1, -1));
    checked(::recv(out[0], message.data(), message.size(), MSG_WAITALL));
  });
  ::close(in[0]);
  ::close(out[0]);
  return result;
}

Result sync_twice(const Address&, const Workload& workload) {
  const TemporaryFolder folder;
  const int file = checked(::creat((folder.path() / "log").c_str(), 0600));
  const std::array<char, 100> record{};
  Result result = repeat(workload, "a bare file", [&](std::uint64_t) {
    for (int count = 0; count < 2; ++count) {
      checked(::write(file, record.data(), record.size()));
      checked(::fdatasync(file));
    }
  });
  ::close(file);
  return result;
}

}  // namespace leveret::perf
