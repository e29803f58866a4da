#pragma once

#include <chrono>
#include <initializer_list>

namespace leveret::ctl {

using Clock = std::chrono::steady_clock;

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
