#pragma once

#include <string_view>

#include "server/broker/services.h"
#include "server/broker/virtual_host.h"

namespace leveret {

// The whole broker without its sockets or threads. It is handed the time, and leaves commits in the store.
class Broker {
 public:
  // Recovers everything stored. No timer fires before the first fire_timers().
  Broker(storage::Store& store, ExchangeTypes exchange_types, const Limits& limits, TimePoint now);

  [[nodiscard]] Services& services() { return services_; }
  [[nodiscard]] VirtualHost* find_host(std::string_view name) { return name == host_.name() ? &host_ : nullptr; }

  void set_time(TimePoint now) { services_.now = now; }
  // Fires one slice of the timers that are due.
  void fire_timers();
  // Leaves out message deadlines while they wait for the disk; ask again after each commit.
  [[nodiscard]] TimePoint next_timer() const;

  // The next commit to write, or null. The caller reports back once it is synced.
  [[nodiscard]] const storage::Commit* cut_commit();
  void commit_synced();

  // From now on connections take no frames, and those that close auto-delete nothing.
  void begin_stopping() { stopping_ = true; }
  [[nodiscard]] bool is_stopping() const { return stopping_; }

 private:
  [[nodiscard]] TimePoint next_message_deadline() const;

  Services services_;
  VirtualHost host_;
  bool stopping_ = false;
};

}  // namespace leveret
