#include "bench/scaling/trial.h"

#include <csignal>
#include <fmt/core.h>
#include <future>

#include "bench/scenarios/api.h"

namespace leveret::perf::scaling {
namespace {

constexpr double most_resident_mb = 2000;
constexpr double spare_wall_seconds = 60;

// The trial's own limit ends a wait for the broker.
Address with_endless_patience(Address address) {
  address.patience = std::chrono::hours(24);
  return address;
}

}  // namespace

Trial::Trial(const BrokerCommand& command, const Options& options, std::uint64_t size)
    : options_(options),
      broker_(command),
      address_(with_endless_patience(broker_.address())),
      client_(address_),
      result_{.size = size},
      phase_stopwatch_(broker_.process()) {}

Measurement Trial::run(const std::function<void(Trial&)>& operation) {
  auto running = std::async(std::launch::async, operation, std::ref(*this));
  std::string given_up;
  double peak_mb = 0;
  try {
    while (given_up.empty() && running.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      peak_mb = broker_.peak_resident_mb();
      given_up = passed_limit(peak_mb);
    }
    if (!given_up.empty()) ::kill(broker_.process(), SIGKILL);
    running.get();
  } catch (const std::runtime_error& error) {
    if (running.valid()) running.wait();
    if (given_up.empty()) result_.error = error.what();
    result_.peak_mb = peak_mb;
  }
  result_.given_up = given_up;
  return result_;
}

std::string Trial::api(const char* method, std::string_view path, std::string_view body) const {
  return call_api(broker_, method, path, body);
}

void Trial::measure(const std::function<void()>& act) {
  time([&] {
    act();
    client_.finish();
  });
}

void Trial::measure_or_refusal(const std::function<void()>& act) {
  time([&] {
    try {
      act();
      client_.finish();
    } catch (const Refusal& refusal) {
      note(refusal.what());
    }
  });
}

double Trial::resident_mb_at_rest() const {
  std::this_thread::sleep_for(std::chrono::duration<double>(options_.rest_seconds));
  broker_.await_idle();
  return broker_.resident_mb();
}

void Trial::bound_mb(std::string_view what, double measured, double most) {
  if (measured > most) result_.excesses.push_back(fmt::format("{} over {:.0f} MB", what, most));
}

void Trial::time(const std::function<void()>& act) {
  client_.finish();
  broker_.await_idle();
  broker_.reset_peak();
  const double resident_mb = broker_.resident_mb();
  const double disk_mb = broker_.disk_mb();
  {
    const StallProbe probe(address_, broker_.process(), result_.stalls);
    const Stopwatch stopwatch(broker_.process());
    begin_phase(Phase::act);
    act();
    result_.wall_ms += stopwatch.elapsed().seconds * 1000;
    // The broker may answer first, and do the work afterwards.
    broker_.await_idle();
    result_.processor_ms += stopwatch.elapsed().broker_processor_seconds * 1000;
  }
  begin_phase(Phase::set_up);
  const double peak_mb = broker_.peak_resident_mb();
  result_.peak_mb = std::max(result_.peak_mb, peak_mb);
  result_.memory_growth_mb = std::max(result_.memory_growth_mb, peak_mb - resident_mb);
  result_.disk_growth_mb += broker_.disk_mb() - disk_mb;
}

void Trial::begin_phase(Phase phase) {
  const std::scoped_lock lock(mutex_);
  phase_ = phase;
  phase_stopwatch_ = Stopwatch(broker_.process());
}

// The limit is on processor time, so that a busy machine does not pass for a slow broker.
std::string Trial::passed_limit(double peak_mb) {
  if (peak_mb > most_resident_mb) return fmt::format("over {} MB", most_resident_mb);
  const std::scoped_lock lock(mutex_);
  const Times elapsed = phase_stopwatch_.elapsed();
  if (phase_ == Phase::act && elapsed.broker_processor_seconds > options_.limit_seconds)
    return fmt::format("over {} s", options_.limit_seconds);
  const double most_seconds = options_.limit_seconds + options_.rest_seconds + spare_wall_seconds;
  if (elapsed.seconds <= most_seconds) return "";
  return fmt::format("{} unfinished after {} s", phase_ == Phase::act ? "act" : "set-up", most_seconds);
}

void require_count(std::string_view what, std::uint64_t count, std::uint64_t expected) {
  if (count != expected) throw std::runtime_error(fmt::format("{} {}, and not {}", count, what, expected));
}

}  // namespace leveret::perf::scaling
