#pragma once

#include <chrono>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>
#include <sys/types.h>

namespace leveret::perf {

struct Times {
  double seconds = 0;
  double own_processor_seconds = 0;
  double broker_processor_seconds = 0;  // Of all its threads, the kernel's share included. Zero if it is not measured.
  double broker_thread_seconds = 0;     // Of its main thread alone.
};

class Stopwatch {
 public:
  // Zero for no broker.
  explicit Stopwatch(pid_t broker) : broker_(broker) {
    if (broker != 0 && ::clock_getcpuclockid(broker, &broker_clock_) != 0)
      throw std::runtime_error("there is no process " + std::to_string(broker));
    start_ = read();
  }

  [[nodiscard]] Times elapsed() const {
    const Times now = read();
    return {now.seconds - start_.seconds, now.own_processor_seconds - start_.own_processor_seconds,
            now.broker_processor_seconds - start_.broker_processor_seconds,
            now.broker_thread_seconds - start_.broker_thread_seconds};
  }

 private:
  static double seconds_on(clockid_t clock) {
    timespec time{};
    ::clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
  }
  // The kernel gives no clock for another process's thread.
  [[nodiscard]] double main_thread_seconds() const {
    const std::string id = std::to_string(broker_);
    double nanoseconds = 0;
    std::ifstream("/proc/" + id + "/task/" + id + "/schedstat") >> nanoseconds;
    return nanoseconds / 1e9;
  }
  [[nodiscard]] Times read() const {
    const Times own{seconds_on(CLOCK_MONOTONIC), seconds_on(CLOCK_PROCESS_CPUTIME_ID)};
    if (broker_ == 0) return own;
    return {own.seconds, own.own_processor_seconds, seconds_on(broker_clock_), main_thread_seconds()};
  }

  pid_t broker_;
  clockid_t broker_clock_{};
  Times start_;
};

}  // namespace leveret::perf
