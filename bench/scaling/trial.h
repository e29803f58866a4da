#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "bench/perf/stopwatch.h"
#include "bench/scaling/client.h"
#include "bench/scaling/scaling.h"
#include "bench/scaling/stall_probe.h"
#include "bench/scenarios/own_broker.h"

namespace leveret::perf::scaling {

struct Measurement {
  std::uint64_t size = 0;
  double wall_ms = 0;       // Until the client has its result.
  double processor_ms = 0;  // Of all the broker's threads, until they are idle again.
  Stalls stalls;
  double peak_mb = 0;
  double memory_growth_mb = 0;  // From the start of the act to the peak.
  double disk_growth_mb = 0;
  std::vector<std::string> excesses;  // The operation's own bounds that it went over.
  std::string note;
  std::string given_up;  // The limit at which the broker was killed, if it was.
  std::string error;
};

// One run of an operation at one size, on a broker of its own.
class Trial {
 public:
  Trial(const BrokerCommand& command, const Options& options, std::uint64_t size);

  // Runs the operation on another thread, and kills the broker if that passes a limit of time or memory.
  [[nodiscard]] Measurement run(const std::function<void(Trial&)>& operation);

  // The rest is for the operation.
  [[nodiscard]] std::uint64_t size() const { return result_.size; }
  // For a second dimension, which is the same at both sizes but follows --factor.
  [[nodiscard]] std::uint64_t scaled(std::uint64_t count) const { return options_.scaled(count); }
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] Client& client() { return client_; }
  // `path` is under /api, and `body` is JSON.
  std::string api(const char* method, std::string_view path, std::string_view body = {}) const;

  // Times the act, up to the confirms of what client() publishes in it. Several acts add up.
  void measure(const std::function<void()>& act);
  // The same for an act that the broker is free to refuse.
  void measure_or_refusal(const std::function<void()>& act);
  [[nodiscard]] double resident_mb_at_rest() const;

  [[nodiscard]] const Measurement& result() const { return result_; }
  void bound_mb(std::string_view what, double measured, double most);
  void note(std::string text) { result_.note = std::move(text); }

 private:
  enum class Phase : std::uint8_t { set_up, act };

  void time(const std::function<void()>& act);
  void begin_phase(Phase phase);
  // Names the limit, or returns an empty string.
  [[nodiscard]] std::string passed_limit(double peak_mb);

  const Options& options_;
  OwnBroker broker_;
  Address address_;
  Client client_;
  Measurement result_;
  std::mutex mutex_;  // Guards the phase and its stopwatch.
  Phase phase_ = Phase::set_up;
  Stopwatch phase_stopwatch_;
};

void require_count(std::string_view what, std::uint64_t count, std::uint64_t expected);

}  // namespace leveret::perf::scaling
