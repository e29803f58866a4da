#include "bench/scaling/scaling.h"

#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <cmath>
#include <fmt/format.h>
#include <fnmatch.h>
#include <optional>

#include "bench/scaling/operation.h"

namespace leveret::perf::scaling {
namespace {

constexpr double most_ratio = 20;
constexpr double most_stall_ms = 20;
// Below this much processor time at the larger size, the ratio is mostly noise.
constexpr double least_judged_ms = 50;

std::vector<Operation> all_operations() {
  std::vector<Operation> all;
  for (const auto& group : {routing_operations(), settling_operations(), backlog_operations(), cache_operations(),
                            topology_operations(), management_operations()})
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::vector<Operation> choose(const std::vector<std::string>& patterns) {
  const std::vector<Operation> all = all_operations();
  std::vector<Operation> chosen;
  for (const std::string& pattern : patterns.empty() ? std::vector<std::string>{"*"} : patterns) {
    const std::size_t before = chosen.size();
    std::ranges::copy_if(all, std::back_inserter(chosen), [&](const Operation& operation) {
      return ::fnmatch(pattern.c_str(), operation.name, 0) == 0;
    });
    if (chosen.size() == before)
      throw std::runtime_error(fmt::format("no operation is named '{}'; scaling --help lists them", pattern));
  }
  return chosen;
}

bool is_whole(const Measurement& run) { return run.given_up.empty() && run.error.empty(); }

// The run at the smaller size, and then the one at the larger unless the first did not end.
struct Row {
  const char* name;
  std::vector<Measurement> runs;

  [[nodiscard]] std::optional<double> ratio() const {
    if (!is_whole(runs.back())) return std::nullopt;
    return runs.back().processor_ms / runs.front().processor_ms;
  }

  [[nodiscard]] std::vector<std::string> faults() const {
    const Measurement& last = runs.back();
    if (!last.error.empty()) return {"failed: " + last.error};
    std::vector<std::string> found = last.excesses;
    if (!last.given_up.empty()) found.push_back(last.given_up);
    if (ratio() > most_ratio && last.processor_ms > least_judged_ms) found.emplace_back("ratio");
    if (last.stalls.processor_ms > most_stall_ms) found.emplace_back("stall");
    return found;
  }
};

Row measure_row(const BrokerCommand& command, const Options& options, const Operation& operation) {
  Row row{operation.name};
  const std::uint64_t smaller = options.scaled(operation.size / 10);
  for (const std::uint64_t size : {smaller, 10 * smaller}) {
    if (!is_whole(row.runs.emplace_back(Trial(command, options, size).run(operation.run)))) break;
  }
  return row;
}

void print_line(const auto&... cells) {
  fmt::print("{:<24} {:>9} {:>13} {:>13} {:>5} {:>7} {:>8} {:>7} {:>7}  {}\n", cells...);
}

void print_row(const Row& row) {
  const auto at_both_sizes = [&](double Measurement::* figure) {
    std::vector<std::string> cells;
    cells.reserve(row.runs.size());
    for (const Measurement& run : row.runs) cells.push_back(is_whole(run) ? fmt::format("{:.0f}", run.*figure) : "-");
    return fmt::format("{}", fmt::join(cells, " / "));
  };
  const auto whole = [](double figure) { return std::to_string(std::llround(figure)); };
  const Measurement& last = row.runs.back();
  const std::vector<std::string> faults = row.faults();
  const std::optional<double> ratio = row.ratio();
  std::string verdict = faults.empty() ? "ok" : fmt::format("{}", fmt::join(faults, ", "));
  if (!last.note.empty()) verdict += fmt::format(" ({})", last.note);
  print_line(row.name, last.size, at_both_sizes(&Measurement::wall_ms), at_both_sizes(&Measurement::processor_ms),
             ratio ? whole(*ratio) : "-", whole(last.stalls.wait_ms), whole(last.stalls.processor_ms),
             whole(last.peak_mb), is_whole(last) ? whole(last.disk_growth_mb) : "-", verdict);
}

void print_row_as_json(const Row& row) {
  boost::json::array runs;
  for (const Measurement& run : row.runs) {
    Fields figures{{"size", run.size},
                   {"wait_ms", run.stalls.wait_ms},
                   {"stall_ms", run.stalls.processor_ms},
                   {"peak_mb", run.peak_mb},
                   {"note", run.note}};
    if (is_whole(run)) {
      figures.insert({{"wall_ms", run.wall_ms},
                      {"cpu_ms", run.processor_ms},
                      {"memory_growth_mb", run.memory_growth_mb},
                      {"disk_growth_mb", run.disk_growth_mb}});
    }
    runs.emplace_back(std::move(figures));
  }
  Fields report{{"operation", row.name}, {"runs", runs}, {"faults", boost::json::value_from(row.faults())}};
  if (const std::optional<double> ratio = row.ratio()) report["ratio"] = *ratio;
  fmt::print("{}\n", serialize(report));
}

}  // namespace

std::string describe_operations() {
  std::string text = "Operations, each with its larger N:\n";
  for (const Operation& operation : all_operations())
    text += fmt::format("  {:<24} {:>9}  {}\n", operation.name, operation.size, operation.description);
  return text;
}

int run(const BrokerCommand& command, const Options& options, bool json) {
  const std::vector<Operation> chosen = choose(options.names);
  if (!json)
    print_line("operation", "N", "wall ms", "CPU ms", "ratio", "wait ms", "stall ms", "peak MB", "disk MB", "verdict");
  bool has_failed = false;
  bool is_over = false;
  for (const Operation& operation : chosen) {
    const Row row = measure_row(command, options, operation);
    (json ? print_row_as_json : print_row)(row);
    std::fflush(stdout);
    has_failed |= !row.runs.back().error.empty();
    is_over |= !row.faults().empty();
  }
  if (has_failed) return 1;
  return is_over ? 2 : 0;
}

}  // namespace leveret::perf::scaling
