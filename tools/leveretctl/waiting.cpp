#include "tools/leveretctl/waiting.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <algorithm>
#include <atomic>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <csignal>
#include <map>
#include <stdexcept>
#include <system_error>
#include <vector>

namespace leveret::ctl {
namespace {

std::atomic<bool> stop_requested = false;

const Bell& stop_bell() {
  static const Bell bell;
  return bell;
}

}  // namespace

Bell::Bell() : descriptor_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "cannot make an eventfd");
}

Bell::~Bell() { ::close(descriptor_); }

void Bell::ring() const { ::eventfd_write(descriptor_, 1); }

void Bell::silence() const {
  eventfd_t rings = 0;
  ::eventfd_read(descriptor_, &rings);
}

void catch_stop_signals() {
  stop_bell();
  struct sigaction action{};
  action.sa_handler = [](int) { request_stop(); };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

void request_stop() {
  stop_requested = true;
  stop_bell().ring();
}

bool is_stop_requested() { return stop_requested; }

int stop_descriptor() { return stop_bell().descriptor(); }

bool wait_for_input(std::initializer_list<int> descriptors, Clock::time_point deadline) {
  using namespace std::chrono_literals;
  std::vector<pollfd> watched;
  for (const int descriptor : descriptors) watched.push_back({descriptor, POLLIN, 0});
  const Clock::time_point now = Clock::now();
  const Clock::duration wait = std::clamp(deadline, now, now + 1h) - now;
  const timespec timeout{wait / 1s, wait % 1s / 1ns};
  return ::ppoll(watched.data(), watched.size(), &timeout, nullptr) > 0 && watched.front().revents != 0;
}

std::chrono::milliseconds parse_duration(const std::string& text) {
  static const std::map<std::string, double> units{{"ms", 1},    {"", 1e3},   {"s", 1e3},  {"m", 6e4},
                                                   {"min", 6e4}, {"h", 36e5}, {"d", 864e5}};
  constexpr double ten_years = 3650 * 864e5;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const auto unit = units.find(boost::to_lower_copy(boost::trim_copy(std::string(end))));
  const bool is_valid =
      error == std::errc() && unit != units.end() && number >= 0 && number * unit->second <= ten_years;
  if (!is_valid) throw std::invalid_argument("'" + text + "' is not a duration, such as 500ms, 2s, 5m or 1h");
  return std::chrono::milliseconds(std::llround(std::ceil(number * unit->second)));
}

}  // namespace leveret::ctl
