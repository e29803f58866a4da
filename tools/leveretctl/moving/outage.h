#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "tools/leveretctl/output.h"
#include "tools/leveretctl/waiting.h"

namespace leveret::ctl {

// A broker is taken for gone after two of these in silence.
inline constexpr std::chrono::seconds moving_heartbeat{30};
// The longest that a loop waits for input before it looks at its timers.
inline constexpr std::chrono::milliseconds moving_tick{50};

// Why one end of a move does not work at present, and when to try it again.
class Outage {
 public:
  // `is_final` says that only an operator can end it.
  void begin(std::string cause, bool is_final = false) {
    using namespace std::chrono_literals;
    cause_ = std::move(cause);
    is_final_ = is_final;
    pause_ = std::clamp<Clock::duration>(2 * pause_, 100ms, 5s);
    retry_at_ = Clock::now() + pause_;
  }
  void end() { *this = {}; }

  explicit operator bool() const { return !cause_.empty(); }
  [[nodiscard]] const std::string& cause() const { return cause_; }
  [[nodiscard]] bool is_final() const { return is_final_; }
  [[nodiscard]] bool is_retry_due() const { return Clock::now() >= retry_at_; }
  void await_retry() const { wait_for_input({stop_descriptor()}, retry_at_); }

 private:
  std::string cause_;
  bool is_final_ = false;
  Clock::duration pause_{};
  Clock::time_point retry_at_;
};

// Reports an outage when its cause is new, and otherwise once a minute.
class OutageLog {
 public:
  explicit OutageLog(std::string subject) : subject_(std::move(subject)) {}

  void note(const Outage& outage, const std::string& plan = "trying again") {
    if (!outage) return;
    std::string line = subject_ + ": " + outage.cause() + "; " + plan;
    if (line == last_line_ && Clock::now() < repeat_at_) return;
    report(line);
    last_line_ = std::move(line);
    repeat_at_ = Clock::now() + std::chrono::minutes(1);
  }

 private:
  std::string subject_;
  std::string last_line_;
  Clock::time_point repeat_at_;
};

}  // namespace leveret::ctl
