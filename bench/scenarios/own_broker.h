#pragma once

#include <cstdio>
#include <filesystem>
#include <string>
#include <sys/types.h>
#include <thread>
#include <vector>

#include "bench/perf/link.h"
#include "common/temporary_folder.h"

namespace leveret::perf {

struct BrokerCommand {
  std::filesystem::path program;
  std::vector<std::string> options;  // Without any, the broker has its default settings.
};

// A broker that a scenario starts for itself, on free ports and a temporary data directory.
class OwnBroker {
 public:
  explicit OwnBroker(BrokerCommand command, bool serves_mqtt = false)
      : command_(std::move(command)), serves_mqtt_(serves_mqtt) {
    start();
  }
  OwnBroker(const OwnBroker&) = delete;
  OwnBroker& operator=(const OwnBroker&) = delete;
  ~OwnBroker();

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] const std::string& http_port() const { return http_port_; }
  // It is empty unless the broker serves MQTT.
  [[nodiscard]] const std::string& mqtt_port() const { return mqtt_port_; }
  [[nodiscard]] pid_t process() const { return process_; }
  void restart(int signal);
  // From its last start to its first open channel.
  [[nodiscard]] double start_milliseconds() const { return start_milliseconds_; }

  // In megabytes of a million bytes. The peak is since its last start, or reset_peak().
  [[nodiscard]] double resident_mb() const { return status_mb("VmRSS:"); }
  [[nodiscard]] double peak_resident_mb() const { return status_mb("VmHWM:"); }
  [[nodiscard]] double disk_mb() const;
  // Counts what it has read from files since its last start, even if the kernel had that cached.
  [[nodiscard]] std::uint64_t bytes_read() const;
  void reset_peak() const;
  // Returns once none of its threads has work to do.
  void await_idle() const;

 private:
  void start();
  void stop(int signal);
  [[nodiscard]] double status_mb(std::string_view field) const;

  BrokerCommand command_;
  bool serves_mqtt_;
  TemporaryFolder folder_;
  pid_t process_ = 0;
  std::jthread log_reader_;
  Address address_;
  std::string http_port_;
  std::string mqtt_port_;
  double start_milliseconds_ = 0;
};

}  // namespace leveret::perf
