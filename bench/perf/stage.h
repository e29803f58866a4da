#pragma once

#include <string>
#include <vector>

#include "bench/perf/link.h"
#include "bench/perf/workload.h"
#include "protocol/field_writer.h"

namespace leveret::perf {

// The exchange and queues of one run, under names of their own, deleted when it ends.
class Stage {
 public:
  Stage(const Address& address, const Workload& workload);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  [[nodiscard]] const std::string& broker_name() const { return link_.broker_name(); }
  [[nodiscard]] std::size_t frame_max() const { return link_.frame_max(); }
  [[nodiscard]] const std::string& exchange() const { return exchange_; }
  // Those that consumers read. A group's subscriber declares its own.
  [[nodiscard]] const std::vector<std::string>& queues() const { return queues_; }
  [[nodiscard]] const std::vector<std::string>& conflating_queues() const { return conflating_queues_; }

 private:
  void add_queue(const Workload& workload, const std::string& name, const protocol::Table& own_arguments);

  Link link_;
  std::string exchange_;
  std::vector<std::string> queues_;
  std::vector<std::string> conflating_queues_;
  std::vector<std::string> declared_queues_;
};

}  // namespace leveret::perf
