#include "bench/perf/report.h"

#include <boost/json.hpp>
#include <fmt/format.h>

namespace leveret::perf {
namespace {

constexpr std::array<std::pair<const char*, double>, 5> percentiles{
    {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99.9", 0.999}, {"max", 1}}};

double rate_of(const Result& result) { return static_cast<double>(result.completed) / result.times.seconds; }

double nanoseconds_each(const Result& result, double processor_seconds) {
  return processor_seconds * 1e9 / static_cast<double>(result.completed);
}

double cores(const Result& result, double processor_seconds) { return processor_seconds / result.times.seconds; }

boost::json::object percentiles_of(const Histogram& times) {
  boost::json::object microseconds;
  for (const auto& [name, fraction] : percentiles) microseconds[name] = times.microseconds_at(fraction);
  return microseconds;
}

void print_percentiles(std::string_view what, const Histogram& times) {
  fmt::print("{} in µs:", what);
  for (const auto& [name, fraction] : percentiles) fmt::print("  {} {:.0f}", name, times.microseconds_at(fraction));
  fmt::print("\n");
}

}  // namespace

void print_json(const Workload& workload, const Result& result) {
  boost::json::object report{
      {"workload", workload.name},
      {"broker", result.broker},
      {"publishers", workload.publishers},
      {"keys", workload.keys},
      {"published", result.published},
      {"completed", result.completed},
      {"seconds", result.times.seconds},
      {"rate", std::llround(rate_of(result))},
      {"latency_us", percentiles_of(result.latency)},
      {"last_values_checked", result.last_values_checked},
  };
  report["generator_cores"] = cores(result, result.times.own_processor_seconds);
  if (result.times.broker_processor_seconds > 0) {
    report["broker_cores"] = cores(result, result.times.broker_processor_seconds);
    report["broker_ns_each"] = nanoseconds_each(result, result.times.broker_processor_seconds);
    report["broker_thread_ns_each"] = nanoseconds_each(result, result.times.broker_thread_seconds);
  }
  if (workload.publishers > 0)
    report["body_mb_per_second"] = rate_of(result) * static_cast<double>(workload.body_bytes) / 1e6;
  if (workload.rereads_stream()) report.erase("latency_us");
  if (result.syncs) report["syncs"] = *result.syncs;
  if (result.history_checked > 0) report["history_checked"] = result.history_checked;
  if (result.stream_checked > 0) report["stream_checked"] = result.stream_checked;
  if (workload.conflating > 0) report["conflated_deliveries"] = result.conflated_deliveries;
  if (const auto& snapshot = result.snapshot) {
    report["snapshot"] = {
        {"keys", snapshot->keys}, {"deliveries", snapshot->deliveries}, {"seconds", snapshot->seconds}};
    if (snapshot->round_trips) report["snapshot"].as_object()["round_trip_us"] = percentiles_of(*snapshot->round_trips);
  }
  fmt::print("{}\n", serialize(report));
}

void print_text(const Workload& workload, const Result& result) {
  fmt::print("{} on {}: {:.0f}/s ({} {} in {:.2f} s)\n", workload.name, result.broker, rate_of(result),
             result.completed, workload.counted(), result.times.seconds);
  if (!workload.rereads_stream()) print_percentiles("latency", result.latency);
  if (result.times.broker_processor_seconds > 0) {
    fmt::print("broker: {:.0f} ns each, {:.0f} of them on its main thread, {:.2f} cores; generator: {:.2f} cores\n",
               nanoseconds_each(result, result.times.broker_processor_seconds),
               nanoseconds_each(result, result.times.broker_thread_seconds),
               cores(result, result.times.broker_processor_seconds), cores(result, result.times.own_processor_seconds));
  }
  if (workload.conflating > 0) fmt::print("{} conflated deliveries\n", result.conflated_deliveries);
  if (const auto& snapshot = result.snapshot) {
    fmt::print("snapshot of {} keys in {:.2f} s, with {} live updates among them\n", snapshot->keys, snapshot->seconds,
               snapshot->deliveries - snapshot->keys);
    if (snapshot->round_trips) print_percentiles("another client's round trips meanwhile", *snapshot->round_trips);
  }
  if (result.last_values_checked > 0) fmt::print("{} last values checked\n", result.last_values_checked);
  if (result.history_checked > 0) fmt::print("{} updates checked in histories\n", result.history_checked);
  if (result.stream_checked > 0) fmt::print("{} messages checked in the stream\n", result.stream_checked);
}

void sweep(const Address& address, Workload workload, bool json, const std::atomic<bool>& interrupted) {
  constexpr std::array<std::size_t, 4> key_counts{1, 100, 10'000, 1'000'000};
  std::string table = fmt::format("| Publishers \\ keys | {} |\n|--:|--:|--:|--:|--:|\n", fmt::join(key_counts, " | "));
  for (workload.publishers = 1; workload.publishers <= 1000; workload.publishers *= 10) {
    table += fmt::format("| {} |", workload.publishers);
    for (const std::size_t keys : key_counts) {
      workload.keys = keys;
      const Result result = run(address, workload, interrupted);
      if (interrupted) throw std::runtime_error("interrupted");
      if (json) print_json(workload, result);
      table += fmt::format(" {:.0f}/s |", rate_of(result));
    }
    table += '\n';
  }
  if (!json) fmt::print("{}", table);
}

}  // namespace leveret::perf
