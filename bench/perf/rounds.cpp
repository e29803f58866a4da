#include "bench/perf/rounds.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <array>
#include <filesystem>
#include <functional>
#include <system_error>
#include <thread>

#include "bench/perf/payload.h"
#include "bench/perf/stage.h"

namespace leveret::perf {
namespace {

using namespace protocol;

Result repeat(const Workload& workload, const std::string& broker,
              const std::function<void(std::uint64_t round)>& work) {
  Result result{.broker = broker};
  const Stopwatch stopwatch(workload.broker_process);
  const auto end = Clock::now() + std::chrono::duration<double>(workload.seconds);
  for (Clock::time_point now = Clock::now(); now < end;) {
    work(result.completed++);
    const Clock::time_point began = std::exchange(now, Clock::now());
    result.latency.record(now - began);
  }
  result.times = stopwatch.elapsed();
  return result;
}

Result bind_and_unbind(const Address& address, const Workload& workload) {
  const Stage stage(address, {});
  Link link(address);
  const std::string queue = workload.persistent
                                ? stage.queues().front()
                                : std::string(link.call<QueueDeclareOk>(QueueDeclare{.exclusive = true}).queue);
  Result result = repeat(workload, link.broker_name(), [&](std::uint64_t round) {
    const std::string key = std::to_string(round);
    link.call<QueueBindOk>(QueueBind{.queue = queue, .exchange = stage.exchange(), .routing_key = key});
    link.call<QueueUnbindOk>(QueueUnbind{.queue = queue, .exchange = stage.exchange(), .routing_key = key});
  });
  link.close();
  return result;
}

Result declare_and_delete(const Address& address, const Workload& workload) {
  Link link(address);
  Result result = repeat(workload, link.broker_name(), [&](std::uint64_t) {
    const std::string queue(
        link.call<QueueDeclareOk>(QueueDeclare{.durable = workload.persistent, .exclusive = !workload.persistent})
            .queue);
    link.call<QueueDeleteOk>(QueueDelete{.queue = queue});
  });
  link.close();
  return result;
}

Result connect_and_close(const Address& address, const Workload& workload) {
  Link first(address);
  first.close();
  return repeat(workload, first.broker_name(), [&](std::uint64_t) { Link(address).close(); });
}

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

// The floor for `latency`: as many bytes, over as many sockets, through a thread that only copies them.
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

// The floor for `bindings` and `queues`: the two syncs that each of their rounds waits for, with no broker or socket.
Result sync_twice(const Address&, const Workload& workload) {
  std::string path = std::filesystem::temp_directory_path() / "leveret-perf-XXXXXX";
  const int file = checked(::mkstemp(path.data()));
  const std::array<char, 100> record{};
  Result result = repeat(workload, "a bare file", [&](std::uint64_t) {
    for (int count = 0; count < 2; ++count) {
      checked(::write(file, record.data(), record.size()));
      checked(::fdatasync(file));
    }
  });
  ::close(file);
  std::filesystem::remove(path);
  return result;
}

}  // namespace

std::vector<Rounds> round_loads() {
  return {
      {"bindings", "Binds a queue and unbinds it", bind_and_unbind},
      {"queues", "Declares a queue and deletes it", declare_and_delete},
      {"connections", "Opens a connection and a channel, and closes them", connect_and_close},
      {"relay", "Sends bytes through a thread that only copies them; needs no broker", relay},
      {"syncs", "Appends to a temporary file and syncs it, twice; needs no broker", sync_twice},
  };
}

}  // namespace leveret::perf
