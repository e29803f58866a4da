#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/leveretctl/output.h"
#include "tools/leveretctl/times.h"

namespace leveret::ctl {

// What can be changed while a worker runs.
struct Tuning {
  static constexpr std::uint64_t most_concurrency = 1000;
  static constexpr std::uint64_t largest_batch = 10'000;
  static constexpr double lowest_rate = 1e-6;

  std::uint64_t concurrency = 1;
  double rate = 0;          // Messages a second. Zero for no limit.
  std::uint64_t batch = 0;  // Zero for single messages, with no array.
  std::optional<WallTime> until;
  bool paused = false;

  // Anyone who can publish to the settings may have written them, so only these members are read, and one that is out
  // of range is reported and passed over. An end time from before the worker `started` was meant for an earlier one.
  [[nodiscard]] Tuning overridden_by(const json::object& settings, WallTime started) const;
  [[nodiscard]] json::object to_json() const;
  [[nodiscard]] std::uint64_t job_size() const { return std::max<std::uint64_t>(batch, 1); }
  // Returns whether, at this rate, starting as many messages as can run at once would take over two seconds.
  [[nodiscard]] bool is_slow() const { return rate > 0 && static_cast<double>(concurrency * job_size()) > 2 * rate; }
};

inline constexpr std::string_view input_placeholder = "{}";
// Linux takes 128 KiB in one argument or variable.
inline constexpr std::size_t longest_argument = 120U << 10U;

struct WorkerOptions {
  std::string queue;
  std::string name;  // Empty for a worker that takes no settings and shows no state.
  std::vector<std::string> command;
  std::string url;
  std::string url_authorities;  // A file. Empty for the system's.
  bool prints = false;
  bool prints_json = false;
  std::vector<int> reject_exit_codes;
  std::optional<std::chrono::milliseconds> timeout;
  std::chrono::milliseconds batch_wait{1000};
  std::chrono::seconds heartbeat{30};
  Tuning tuning;

  [[nodiscard]] bool passes_input_as_argument() const { return std::ranges::count(command, input_placeholder) > 0; }
};

// Throws std::invalid_argument.
[[nodiscard]] double parse_rate(const std::string& text);

}  // namespace leveret::ctl
