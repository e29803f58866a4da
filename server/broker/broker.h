#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "server/access/users.h"
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"
#include "server/topology/unused_definition.h"

namespace leveret {

// The whole broker without its sockets or threads. It is handed the time, and leaves commits in the store.
class Broker {
 public:
  using Hosts = std::map<std::string, std::unique_ptr<VirtualHost>, std::less<>>;

  // Recovers everything stored. No timer fires before the first fire_timers().
  Broker(storage::Store& store, ExchangeTypes exchange_types, const Limits& limits, TimePoint now);

  [[nodiscard]] Services& services() { return services_; }
  [[nodiscard]] Users& users() { return users_; }
  [[nodiscard]] const Hosts& hosts() const { return hosts_; }
  [[nodiscard]] const UnusedDefinitions& unused_definitions() const { return unused_definitions_; }
  [[nodiscard]] VirtualHost* find_host(std::string_view name) const {
    const auto found = hosts_.find(name);
    return found != hosts_.end() ? found->second.get() : nullptr;
  }
  // It has no user and no virtual host, as on a first start.
  [[nodiscard]] bool is_blank() const { return users_.empty() && hosts_.empty(); }

  // Adds it, or changes the one of that name.
  VirtualHost& put_host(HostDefinition definition);
  // One that has an id is being recovered.
  void put_unused(UnusedDefinition definition);
  // These require that no connection is open to the virtual host, or as the user. The first may start a job.
  void remove_host(VirtualHost& host);
  void remove_user(const User& user);
  // For the catalog's recovery.
  VirtualHost& restore_host(storage::Id id, HostDefinition definition);

  void set_time(TimePoint now) { services_.now = now; }
  // Fires one slice of the timers that are due, and does one of the jobs.
  void fire_timers();
  // Leaves out message deadlines while they wait for the disk; ask again after each commit.
  [[nodiscard]] TimePoint next_timer() const;

  // The next commit to write; or null, and then ask again while the store can cut one. The caller reports back once it
  // is synced.
  [[nodiscard]] const storage::Commit* cut_commit();
  void commit_synced() { services_.store.committed(); }

  // From now on connections take no frames, and those that close auto-delete nothing.
  void begin_stopping() {
    stopping_ = true;
    services_.jobs.stop_slicing();
  }
  [[nodiscard]] bool is_stopping() const { return stopping_; }

 private:
  [[nodiscard]] TimePoint next_message_deadline() const;
  void forget_host(VirtualHost& host);
  void remove_unused(std::string UnusedDefinition::* owner, const std::string& name);

  Services services_;
  Users users_;
  Hosts hosts_;
  UnusedDefinitions unused_definitions_;
  bool stopping_ = false;
};

}  // namespace leveret
