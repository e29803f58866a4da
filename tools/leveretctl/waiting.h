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
class Bell {
 public:
  Bell();
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;
  ~Bell();

  // Safe on any thread, and in a signal handler.
  void ring() const;
  void silence() const;
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

// From now on the first SIGINT or SIGTERM only asks for a stop. A second ends the program.
void catch_stop_signals();
void request_stop();
[[nodiscard]] bool is_stop_requested();
// Readable from the request on.
[[nodiscard]] int stop_descriptor();

// True if the first of them is readable. Negative ones are passed over.
bool wait_for_input(std::initializer_list<int> descriptors, Clock::time_point deadline);

}  // namespace leveret::ctl
