#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <string>

#include "bench/perf/client.h"
#include "bench/perf/poller.h"
#include "bench/perf/publisher.h"
#include "bench/perf/run.h"
#include "bench/perf/subscriber.h"

namespace leveret::perf {

// What a run shares with its driver. All of it outlasts the driver.
struct RunContext {
  const Address& address;
  const Workload& workload;
  const Payload& payload;
  const std::deque<Publisher>& publishers;  // They are added after the driver is made.
};

// Speaks one protocol for a run, which has the windows, the clock and the checks of deliveries. A driver sets up the
// broker when it is made, and cleans up when it is destroyed.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  [[nodiscard]] virtual std::string broker_name() const = 0;
  // Returns the process whose processor time is measured, or zero.
  [[nodiscard]] virtual pid_t broker_process(pid_t given) const { return given; }
  [[nodiscard]] virtual const KeyNames& key_names() const = 0;
  [[nodiscard]] virtual MessageTemplate message(const Publisher& publisher) const = 0;

  // The client gives its confirms or its deliveries to the argument. Subscribers are connected first.
  [[nodiscard]] virtual std::unique_ptr<Client> connect(Publisher& publisher) = 0;
  [[nodiscard]] virtual std::unique_ptr<Client> connect(Subscriber& subscriber) = 0;

  // A driver may have clients of its own. It is given the time before each wait for the sockets.
  virtual void add_own_clients(Poller&) {}
  virtual void pace(Clock::time_point) {}
  // Says whether the broker writes each packet by itself, and has work in hand while the generator sleeps.
  [[nodiscard]] virtual bool may_trickle() const { return false; }

  // Reads every key's value as a new subscriber. It runs on a thread of its own, while publishing goes on.
  [[nodiscard]] virtual SnapshotResult read_snapshot(Board&) const {
    throw std::runtime_error("this protocol has no snapshot");
  }
  // Checks what the broker has kept, once the run's clients are closed.
  virtual void finish(Result& result, const std::atomic<bool>& interrupted) = 0;
};

[[nodiscard]] std::unique_ptr<Driver> make_amqp_driver(const RunContext& run);
[[nodiscard]] std::unique_ptr<Driver> make_mqtt_driver(const RunContext& run);
[[nodiscard]] std::unique_ptr<Driver> make_nats_driver(const RunContext& run);
[[nodiscard]] std::unique_ptr<Driver> make_valkey_driver(const RunContext& run);
// It starts a process that only copies bytes from the one publisher's socket to the one subscriber's.
[[nodiscard]] std::unique_ptr<Driver> make_relay_driver(const RunContext& run);

}  // namespace leveret::perf
