#include <array>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <optional>
#include <span>
#include <unistd.h>

#ifdef LEVERET_SANITIZE
#include <sanitizer/common_interface_defs.h>
#endif

#include "tests/simulation/simulation.h"

namespace leveret::simulation {
namespace {

struct Options {
  std::uint64_t first = 1;
  std::uint64_t seeds = 1;
  bool prints_whole_trace = false;
};

// A campaign of this many seeds fails if any of these never happened, since it would then prove little.
constexpr std::uint64_t shortest_campaign = 100;
constexpr std::array required_counts{"answers",
                                     "reads",
                                     "refusals",
                                     "failovers",
                                     "switchovers",
                                     "graceful stops",
                                     "rewinds",
                                     "whole copies",
                                     "transfers in several pieces",
                                     "removals from the set",
                                     "wiped disks",
                                     "failed writes",
                                     "malformed commits",
                                     "lost followers",
                                     "blocked leaders",
                                     "slow successors",
                                     "torn commits",
                                     "restores of etcd",
                                     "forced leaders",
                                     "etcd writes that failed and arrived later",
                                     "etcd writes whose answer was lost"};

// The text is made beforehand, because a signal handler may not format it.
std::array<char, 64> crash_text;
std::size_t crash_text_size = 0;

void report_crash(int signal) {
  std::ignore = ::write(STDOUT_FILENO, crash_text.data(), crash_text_size);
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

std::optional<Options> parse(std::span<char*> arguments) {
  Options options;
  for (std::size_t at = 1; at < arguments.size(); ++at) {
    const std::string_view name = arguments[at];
    if (name == "--trace") {
      options.prints_whole_trace = true;
      continue;
    }
    if ((name != "--first" && name != "--seeds") || ++at == arguments.size()) return std::nullopt;
    const std::string_view text = arguments[at];
    const auto [end, error] =
        std::from_chars(text.begin(), text.end(), name == "--first" ? options.first : options.seeds);
    if (error != std::errc() || end != text.end()) return std::nullopt;
  }
  return options;
}

// Tracing is slow, so a seed is run a second time for its trace.
void print_trace(std::uint64_t seed, std::size_t most_lines) {
  World world(seed, true);
  simulate(world);
  const std::span lines = world.lines();
  for (const std::string& line : lines.last(std::min(most_lines, lines.size()))) fmt::print("{}\n", line);
}

int run_campaign(const Options& options) {
  Counts totals;
  for (std::uint64_t seed = options.first; seed < options.first + options.seeds; ++seed) {
    crash_text_size = fmt::format_to_n(crash_text.data(), crash_text.size(), "seed {} failed: a crash\n", seed).size;
    World world(seed, false);
    simulate(world);
    const bool has_failed = !world.violation().empty();
    if (has_failed || options.prints_whole_trace) print_trace(seed, options.prints_whole_trace ? SIZE_MAX : 60);
    if (has_failed) {
      fmt::print("seed {0} failed: {1}\nreplay it with --first {0} --trace\n", seed, world.violation());
      return 1;
    }
    for (const auto& [what, count] : world.counts()) totals[what] += count;
  }
  bool is_thorough = true;
  for (const char* what : required_counts) {
    fmt::print("{:9} {}\n", totals[what], what);
    if (totals[what] == 0 && options.seeds >= shortest_campaign) is_thorough = false;
  }
  fmt::print("{} seeds passed{}\n", options.seeds, is_thorough ? "" : ", but something above never happened");
  return is_thorough ? 0 : 1;
}

}  // namespace
}  // namespace leveret::simulation

int main(int argc, char** argv) {
  namespace simulation = leveret::simulation;
  const auto options = simulation::parse({argv, static_cast<std::size_t>(argc)});
  if (!options) {
    std::ignore = std::fputs("usage: leveret-simulation [--first SEED] [--seeds COUNT] [--trace]\n", stderr);
    return 2;
  }
  std::ignore = std::signal(SIGABRT, simulation::report_crash);
#ifdef LEVERET_SANITIZE
  __sanitizer_set_death_callback([] { simulation::report_crash(SIGABRT); });
#else
  std::ignore = std::signal(SIGSEGV, simulation::report_crash);
#endif
  return simulation::run_campaign(*options);
}
