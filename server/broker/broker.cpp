#include "server/broker/broker.h"

#include <algorithm>

#include "server/base/operation.h"
#include "server/broker/removal.h"
#include "server/broker/topology_events.h"
#include "server/broker/user_edit.h"
#include "server/exchanges/built_in.h"

namespace leveret {

Broker::Broker(storage::Store& store, ExchangeTypes exchange_types, const Limits& limits, TimePoint now)
    : store_(store),
      exchange_types_(std::move(exchange_types)),
      limits_(limits),
      scheduler_(limits.work_per_slice, now) {
  const Operation operation(scheduler_);
  catalog_.recover(*this);
  // Formats before 4 have no event exchange.
  if (VirtualHost* host = find_host(event_host)) host->add_standard_exchanges();
  paging_.large_messages.drop_unclaimed();
}

// Jobs keep queues and messages alive, so they go before the paging context does.
Broker::~Broker() {
  const Operation operation(scheduler_);
  jobs().abandon();
  scheduler_.followups().abandon();
}

VirtualHost& Broker::put_host(HostDefinition definition) {
  if (VirtualHost* existing = find_host(definition.name)) {
    existing->redefine(std::move(definition));
    return *existing;
  }
  VirtualHost& host = restore_host(store_.next_id(), std::move(definition));
  catalog_.add(host);
  host.add_standard_exchanges();
  events::host_changed(host, "created");
  return host;
}

void Broker::provide_exchange(ExchangeDefinition definition) {
  const Operation operation(scheduler_);
  provided_exchanges_.emplace(std::string(definition.name), std::move(definition));
  for (const auto& [name, host] : hosts_) host->add_standard_exchanges();
}

void Broker::put_parameter(Parameter parameter) {
  Parameter& kept = parameters_[{parameter.section, parameter.identity}];
  if (parameter.id == 0) {
    parameter.id = kept.id != 0 ? kept.id : store_.next_id();
    catalog_.add(parameter);
  }
  kept = std::move(parameter);
}

void Broker::remove_parameter(const Parameter& parameter) {
  catalog_.remove(parameter);
  parameters_.erase(parameters_.find({parameter.section, parameter.identity}));
}

void Broker::remove_host(VirtualHost& host) {
  if (host.is_being_removed()) {
    // A removal is already running. This job ends when that removal does, so the caller has a job to wait for.
    return jobs().run([this, name = host.name(), id = host.id()](Slice&) {
      const VirtualHost* found = find_host(name);
      return found == nullptr || found->id() != id;
    });
  }
  const Operation operation(scheduler_);
  host.mark_being_removed();
  if (!host.quota().limits().empty()) events::host_limits_cleared(host);
  events::host_changed(host, "down");
  events::host_changed(host, "deleted");
  jobs().run([this, &host, removal = Removal(host)](Slice& slice) mutable {
    Operation emptying(scheduler_);
    if (!removal.remove_all_but_standard(slice) || jobs().is_any_using(&host)) return false;
    emptying.end();  // The operation's follow-ups may still need the virtual host.
    removal.remove_standard();
    forget_host(host);
    return true;
  });
}

void Broker::forget_host(VirtualHost& host) {
  for (const auto kind : {Policy::Kind::regular, Policy::Kind::operators}) {
    for (const Policy& policy : host.policies(kind).all()) {
      catalog_.remove(policy);
      events::policy_cleared(host, policy);
    }
  }
  for (const auto& [name, user] : users_.all()) {
    UserEdit edit(*this, *user);
    edit.revoke(host.name());
    edit.revoke_topics(host.name());
  }
  remove_parameters_of(&Parameter::host, host.name());
  host.traffic().add_to(statistics_.deleted_hosts, now());
  catalog_.remove(host);
  hosts_.erase(hosts_.find(host.name()));
}

void Broker::remove_user(const User& user) {
  remove_parameters_of(&Parameter::user, user.name);
  catalog_.remove(user);
  events_.emit("user.deleted", EventSink::Weight::change,
               [&](protocol::FieldWriter& out) { out.name("name").text(user.name); });
  users_.erase(user);
}

void Broker::remove_parameters_of(std::string Parameter::* owner, const std::string& name) {
  std::erase_if(parameters_, [&](const auto& entry) {
    if (entry.second.*owner != name) return false;
    catalog_.remove(entry.second);
    return true;
  });
}

VirtualHost& Broker::restore_host(storage::Id id, HostDefinition definition) {
  auto host = std::make_unique<VirtualHost>(*this, id, std::move(definition));
  VirtualHost& added = *host;
  hosts_.emplace(added.name(), std::move(host));
  return added;
}

void Broker::fire_timers() {
  if (!scheduler_.followups().empty()) Operation(scheduler_).end();
  Timers& timers = scheduler_.timers();
  Slice slice = scheduler_.start_timer_slice();
  while (std::min(timers.next_due(), next_message_deadline()) <= now() && slice.take_step()) {
    const Operation operation(scheduler_);
    if (next_message_deadline() <= timers.next_due()) {
      scheduler_.message_deadlines().fire_next();
    } else {
      timers.fire_next();
    }
  }
  if (jobs().can_advance(gate_.admits_jobs())) jobs().advance(gate_.admits_jobs());
}

const storage::Commit* Broker::cut_commit() {
  if (scheduler_.followups().is_operation_unfinished()) return nullptr;
  paging_.large_messages.forget_unused();
  if (!store_.can_cut() || jobs().blocks_commit()) return nullptr;
  if (!paging_.pager.prepare_commit(scheduler_.start_slice())) return nullptr;
  gate_.on_commit_cut();
  return store_.cut();
}

TimePoint Broker::next_timer() {
  if (!scheduler_.followups().empty() || jobs().can_advance(gate_.admits_jobs())) return now();
  return std::min(scheduler_.timers().next_due(), next_message_deadline());
}

TimePoint Broker::next_message_deadline() {
  return gate_.admits_expiry() && !limits_.expiry_suspended ? scheduler_.message_deadlines().next_due() : never;
}

}  // namespace leveret
