#pragma once

#include <algorithm>
#include <cstdint>
#include <fmt/core.h>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "server/base/clock.h"

namespace leveret::simulation {

using namespace std::chrono_literals;

// How often each thing of interest has happened. The keys are string literals.
using Counts = std::map<std::string_view, std::uint64_t>;

// The clock, the random numbers and the trace of one run. Everything that happens follows from the seed.
class World {
 public:
  using Action = std::function<void()>;

  World(std::uint64_t seed, bool is_tracing) : random_(seed), is_tracing_(is_tracing) {}

  [[nodiscard]] Milliseconds now() const { return now_; }
  void after(Milliseconds delay, Action action) {
    events_.push_back({now_ + delay, ++scheduled_, std::move(action)});
    std::ranges::push_heap(events_, is_later);
  }
  // Requires that an event is waiting.
  void run_next_event() {
    std::ranges::pop_heap(events_, is_later);
    const Event event = std::move(events_.back());
    events_.pop_back();
    now_ = event.at;
    event.action();
  }

  // This is SplitMix64. The standard's distributions are not used, since they differ between libraries.
  [[nodiscard]] std::uint64_t below(std::uint64_t limit) {
    std::uint64_t bits = random_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return (bits ^ (bits >> 31U)) % limit;
  }
  [[nodiscard]] bool chance(unsigned per_thousand) { return below(1000) < per_thousand; }
  [[nodiscard]] Milliseconds up_to(Milliseconds longest) {
    return Milliseconds(below(static_cast<std::uint64_t>(longest.count()) + 1));
  }
  template <typename T>
  [[nodiscard]] T one_of(std::initializer_list<T> choices) {
    return *(choices.begin() + below(choices.size()));
  }

  [[nodiscard]] bool has_faults() const { return has_faults_; }
  void end_faults() { has_faults_ = false; }
  // Like chance(), but always false once faults have ended.
  [[nodiscard]] bool fault(unsigned per_thousand) { return has_faults_ && chance(per_thousand); }

  void count(std::string_view what) { ++counts_[what]; }
  [[nodiscard]] const Counts& counts() const { return counts_; }

  template <typename... Args>
  void trace(fmt::format_string<Args...> format, const Args&... args) {
    if (is_tracing_) add_line(fmt::vformat(format, fmt::make_format_args(args...)));
  }
  [[nodiscard]] const std::vector<std::string>& lines() const { return lines_; }

  // Only the first violation is kept, and the run ends after the event that caused it.
  void fail(const std::string& violation) {
    if (!violation_.empty()) return;
    violation_ = violation;
    add_line("VIOLATION: " + violation);
  }
  [[nodiscard]] const std::string& violation() const { return violation_; }

 private:
  struct Event {
    Milliseconds at;
    std::uint64_t number;
    Action action;
  };

  static constexpr auto is_later = [](const Event& a, const Event& b) {
    return std::tie(a.at, a.number) > std::tie(b.at, b.number);
  };

  void add_line(const std::string& text) { lines_.push_back(fmt::format("{:6} ms  {}", now_.count(), text)); }

  std::uint64_t random_;
  bool is_tracing_;
  bool has_faults_ = true;
  Milliseconds now_{};
  std::uint64_t scheduled_ = 0;
  std::vector<Event> events_;
  Counts counts_;
  std::vector<std::string> lines_;
  std::string violation_;
};

}  // namespace leveret::simulation
