#pragma once

#include <map>
#include <memory>
#include <random>
#include <string_view>

#include "server/access/users.h"
#include "server/base/limits.h"
#include "server/base/scheduler.h"
#include "server/broker/catalog.h"
#include "server/broker/dead_letter_router.h"
#include "server/broker/event_sink.h"
#include "server/broker/pending_replies.h"
#include "server/broker/route_cache.h"
#include "server/broker/statistics.h"
#include "server/broker/virtual_host.h"
#include "server/paging/paging_context.h"
#include "server/paging/publish_gate.h"
#include "server/topology/parameter.h"

namespace leveret {

// The whole broker without its sockets or threads. It is handed the time, and leaves commits in the store.
class Broker {
 public:
  using Hosts = std::map<std::string, std::unique_ptr<VirtualHost>, std::less<>>;

  // Recovers everything stored. No timer fires before the first fire_timers().
  Broker(storage::Store& store, ExchangeTypes exchange_types, const Limits& limits, TimePoint now);
  // Requires that no client is left. What has not been committed is dropped, as in a crash.
  ~Broker();

  [[nodiscard]] TimePoint now() const { return scheduler_.now(); }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] const ExchangeTypes& exchange_types() const { return exchange_types_; }
  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] Jobs& jobs() { return scheduler_.jobs(); }
  [[nodiscard]] storage::Store& store() { return store_; }
  [[nodiscard]] PublishGate& gate() { return gate_; }
  [[nodiscard]] Catalog& catalog() { return catalog_; }
  [[nodiscard]] Statistics& statistics() { return statistics_; }
  [[nodiscard]] PagingContext& paging() { return paging_; }
  [[nodiscard]] PendingReplies& replies() { return replies_; }
  [[nodiscard]] EventSink& events() { return events_; }
  // Events and traces carry this name.
  [[nodiscard]] const std::string& node_name() const { return node_name_; }
  void set_node_name(std::string name) { node_name_ = std::move(name); }
  [[nodiscard]] Users& users() { return users_; }
  [[nodiscard]] const Hosts& hosts() const { return hosts_; }
  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] VirtualHost* find_host(std::string_view name) const {
    const auto found = hosts_.find(name);
    return found != hosts_.end() ? found->second.get() : nullptr;
  }
  // Whether the broker has no user and no virtual host, as on a first start.
  [[nodiscard]] bool is_blank() const { return users_.empty() && hosts_.empty(); }

  // Adds the virtual host, or redefines the existing host of that name.
  VirtualHost& put_host(HostDefinition definition);
  // Gives every virtual host, now and later, this exchange beside the standard ones.
  void provide_exchange(ExchangeDefinition definition);
  [[nodiscard]] const NameMap<ExchangeDefinition>& provided_exchanges() const { return provided_exchanges_; }
  // A parameter that already has an id is being recovered, and is not stored again.
  void put_parameter(Parameter parameter);
  void remove_parameter(const Parameter& parameter);
  // Both require that no connection is open to the virtual host, or as the user. remove_host() may start a job.
  void remove_host(VirtualHost& host);
  void remove_user(const User& user);
  // The catalog calls this during recovery.
  VirtualHost& restore_host(storage::Id id, HostDefinition definition);

  void set_time(TimePoint now) { scheduler_.set_time(now); }
  // Fires one slice of the timers that are due, and then advances the jobs.
  void fire_timers();
  // Returns when fire_timers() next has work. Message deadlines are left out while they wait for the disk, so ask again
  // after each commit.
  [[nodiscard]] TimePoint next_timer();

  // Returns the next commit to write; the caller reports when it is synced. Returns null if no commit can be cut yet,
  // as while an Operation is open. The caller should then ask again for as long as Store::can_cut() is true.
  [[nodiscard]] const storage::Commit* cut_commit();
  void commit_synced() { store_.committed(); }

  // From now on connections take no frames, and closing a connection auto-deletes nothing.
  void begin_stopping() {
    stopping_ = true;
    jobs().stop_slicing();
  }
  [[nodiscard]] bool is_stopping() const { return stopping_; }

 private:
  friend class VirtualHost;  // Shares the route cache, the dead-letter router and the jitter.

  [[nodiscard]] TimePoint next_message_deadline();
  void forget_host(VirtualHost& host);
  void remove_parameters_of(std::string Parameter::* owner, const std::string& name);

  storage::Store& store_;
  ExchangeTypes exchange_types_;
  Limits limits_;
  Scheduler scheduler_;
  PublishGate gate_{store_, limits_};
  Catalog catalog_{store_};
  PagingContext paging_{store_, limits_, scheduler_};
  RouteCache route_cache_{limits_.route_cache_bytes};
  Statistics statistics_;
  DeadLetterRouter dead_letters_{scheduler_};
  EventSink events_{*this};
  std::string node_name_ = "leveret";
  PendingReplies replies_{store_, scheduler_};
  std::minstd_rand jitter_{static_cast<std::uint32_t>(now().time_since_epoch().count())};
  NameMap<ExchangeDefinition> provided_exchanges_;
  Users users_;
  Hosts hosts_;
  Parameters parameters_;
  bool stopping_ = false;
  bool has_warned_of_one_copy_ = false;
};

}  // namespace leveret
