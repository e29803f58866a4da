#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/worker/settings.h"

namespace leveret::ctl {

// Workers' states, under a key for each process, and their settings, under each name. Both are JSON objects.
inline const std::string state_exchange = "leveret.workers.state";
inline const std::string settings_exchange = "leveret.workers.settings";

void declare_worker_exchanges(AmqpLink& link);
// Returns the current values for a key or pattern. With `follows`, their updates come after that, as deliveries.
[[nodiscard]] std::vector<json::object> read_documents(AmqpLink& link, const std::string& exchange,
                                                       const std::string& key, bool follows);

// Connects a named worker to the exchanges of states and settings. It has a connection of its own, since one that
// publishes is held up during an alarm, and the worker's acknowledgements must not be. When it fails, the work goes on
// without it.
class Control {
 public:
  Control(const Address& address, const WorkerOptions& options);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  // Deletes the state.
  ~Control();

  // Connects if it is not connected, and has not tried of late. It then has the current settings.
  void connect();
  [[nodiscard]] int descriptor() const { return link_ ? link_->descriptor() : -1; }
  // Returns nullopt unless new settings have come since the last call.
  [[nodiscard]] std::optional<json::object> take_settings();
  // A stop is an event, and so one that was asked for before this process began does not count.
  [[nodiscard]] bool is_told_to_stop() const { return is_told_to_stop_; }
  // Call it at least once a second. A change of `status` is published at once, and one of `counts` within a second.
  void show(const json::object& status, const json::object& counts);

 private:
  void adopt(json::object settings);
  void guard(const std::function<void()>& action);
  void drop_link(const LinkError& error);

  const Address& address_;
  const WorkerOptions& options_;
  json::object identity_;
  std::string key_;
  std::optional<AmqpLink> link_;
  Clock::time_point next_connect_;
  std::string last_failure_;
  std::optional<json::object> new_settings_;
  std::optional<json::value> last_stop_;
  bool is_told_to_stop_ = false;
  json::object status_;
  json::object counts_;
  WallTime changed_at_;
  Clock::time_point next_report_;
  Clock::time_point last_report_;
  Clock::time_point silent_until_;
};

}  // namespace leveret::ctl
