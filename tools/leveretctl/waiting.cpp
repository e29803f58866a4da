#include "tools/leveretctl/waiting.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <poll.h>
#include <stdexcept>
#include <sys/eventfd.h>
#include <system_error>
#include <tuple>
#include <unistd.h>
#include <vector>

namespace leveret::ctl {
namespace {

std::atomic<bool> stop_requested = false;

std::atomic<Clock::time_point> first_signal_time = Clock::time_point::max();
// timeout(1) signals both its child and that child's group, so one request can arrive twice.
constexpr std::chrono::milliseconds echo_time{500};

const EventFd& stop_event() {
  static const EventFd event;
  return event;
}

void on_stop_signal(int signal) {
  Clock::time_point first = Clock::time_point::max();
  if (first_signal_time.compare_exchange_strong(first, Clock::now())) return request_stop();
  if (Clock::now() < first + echo_time) return;
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

}  // namespace

EventFd::EventFd() : descriptor_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "cannot make an eventfd");
}

EventFd::~EventFd() { ::close(descriptor_); }

void EventFd::notify() const { ::eventfd_write(descriptor_, 1); }

void EventFd::reset() const {
  eventfd_t count = 0;
  ::eventfd_read(descriptor_, &count);
}

void catch_stop_signals() {
  stop_event();
  struct sigaction action{};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

void request_stop() {
  stop_requested = true;
  stop_event().notify();
}

bool is_stop_requested() { return stop_requested; }

int stop_descriptor() { return stop_event().descriptor(); }

bool wait_for_input(std::initializer_list<int> descriptors, Clock::time_point deadline) {
  using namespace std::chrono_literals;
  std::vector<pollfd> watched;
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  const Clock::time_point now = Clock::now();
  const Clock::duration wait = std::clamp(deadline, now, now + 1h) - now;
  const timespec timeout{wait / 1s, wait % 1s / 1ns};
  return ::ppoll(watched.data(), watched.size(), &timeout, nullptr) > 0 && watched.front().revents != 0;
}

}  // namespace leveret::ctl
