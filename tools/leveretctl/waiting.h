#pragma once

#include <chrono>
#include <initializer_list>
#include <optional>

namespace leveret::ctl {

using Clock = std::chrono::steady_clock;

// Without a timeout, the deadline never comes.
[[nodiscard]] inline Clock::time_point deadline_in(std::optional<std::chrono::milliseconds> timeout) {
  return timeout ? Clock::now() + *timeout : Clock::time_point::max();
}

// Wakes a thread that waits for descriptors.
class EventFd {
 public:
  EventFd();
  EventFd(const EventFd&) = delete;
  EventFd& operator=(const EventFd&) = delete;
  ~EventFd();

  // Makes the descriptor readable until reset(). It is safe on any thread, and in a signal handler.
  void notify() const;
  void reset() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// From now on the first SIGINT or SIGTERM only asks for a stop. Another, half a second or more later, ends the program.
void catch_stop_signals();
void request_stop();
[[nodiscard]] bool is_stop_requested();
// Returns a descriptor that is readable once a stop has been requested.
[[nodiscard]] int stop_descriptor();

// Waits until any descriptor is readable, and returns whether the first one is. Negative descriptors are ignored.
bool wait_for_input(std::initializer_list<int> descriptors, Clock::time_point deadline);

}  // namespace leveret::ctl
