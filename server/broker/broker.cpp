#include "server/broker/broker.h"

#include <algorithm>
#include <cassert>

#include "server/broker/removal.h"

namespace leveret {

Broker::Broker(storage::Store& store, ExchangeTypes exchange_types, const Limits& limits, TimePoint now)
    : services_{store, std::move(exchange_types), limits, now} {
  services_.catalog.recover(*this);
  services_.large_messages.drop_unclaimed();
}

VirtualHost& Broker::put_host(HostDefinition definition) {
  if (VirtualHost* existing = find_host(definition.name)) {
    existing->redefine(std::move(definition));
    return *existing;
  }
  VirtualHost& host = restore_host(services_.store.next_id(), std::move(definition));
  services_.catalog.add(host);
  host.add_standard_exchanges();
  return host;
}

void Broker::put_unused(UnusedDefinition definition) {
  UnusedDefinition& kept = unused_definitions_[{definition.section, definition.identity}];
  if (definition.id == 0) {
    definition.id = kept.id != 0 ? kept.id : services_.store.next_id();
    services_.catalog.add(definition);
  }
  kept = std::move(definition);
}

void Broker::remove_host(VirtualHost& host) {
  if (host.is_being_removed()) {
    // The caller can wait for this job, which ends with the first.
    return services_.jobs.run([this, name = host.name(), id = host.id()](Slice&) {
      const VirtualHost* found = find_host(name);
      return found == nullptr || found->id() != id;
    });
  }
  host.mark_being_removed();
  services_.followups.run();
  services_.jobs.run([this, &host, removal = Removal(host)](Slice& slice) mutable {
    if (!removal.remove_all_but_standard(slice) || services_.jobs.is_any_using(host)) return false;
    services_.followups.run();
    removal.remove_standard();
    forget_host(host);
    return true;
  });
}

void Broker::forget_host(VirtualHost& host) {
  for (const Policy& policy : host.policies().all()) services_.catalog.remove(policy);
  for (const auto& [name, user] : users_.all()) {
    if (user->revoke(host.name())) services_.catalog.add(*user);
  }
  remove_unused(&UnusedDefinition::host, host.name());
  host.traffic().add_to(services_.statistics.deleted_hosts, services_.now);
  services_.catalog.remove(host);
  hosts_.erase(hosts_.find(host.name()));
}

void Broker::remove_user(const User& user) {
  remove_unused(&UnusedDefinition::user, user.name);
  services_.catalog.remove(user);
  users_.erase(user);
}

void Broker::remove_unused(std::string UnusedDefinition::* owner, const std::string& name) {
  std::erase_if(unused_definitions_, [&](const auto& entry) {
    if (entry.second.*owner != name) return false;
    services_.catalog.remove(entry.second);
    return true;
  });
}

VirtualHost& Broker::restore_host(storage::Id id, HostDefinition definition) {
  auto host = std::make_unique<VirtualHost>(services_, id, std::move(definition));
  VirtualHost& added = *host;
  hosts_.emplace(added.name(), std::move(host));
  return added;
}

void Broker::fire_timers() {
  // Less than a connection's, since expiring a message costs several times as much as publishing it, and a client's
  // round trip can wait for two of these.
  Slice slice = services_.start_slice(services_.limits.work_per_slice / 4);
  while (std::min(services_.timers.next_due(), next_message_deadline()) <= services_.now && slice.take_step()) {
    const bool deadline_first = next_message_deadline() <= services_.timers.next_due();
    (deadline_first ? services_.message_deadlines : services_.timers).fire_next();
    services_.followups.run();
  }
  if (services_.jobs.can_advance()) services_.jobs.advance();
}

const storage::Commit* Broker::cut_commit() {
  assert(services_.followups.empty());
  services_.large_messages.forget_unused();
  if (!services_.store.can_cut() || services_.jobs.holds_commit()) return nullptr;
  if (!services_.pager.prepare_commit(services_.start_slice())) return nullptr;
  services_.gate.on_commit_cut();
  return services_.store.cut();
}

TimePoint Broker::next_timer() const {
  return services_.jobs.can_advance() ? services_.now : std::min(services_.timers.next_due(), next_message_deadline());
}

TimePoint Broker::next_message_deadline() const {
  return services_.gate.admits_expiry() && !services_.limits.expiry_suspended ? services_.message_deadlines.next_due()
                                                                              : never;
}

}  // namespace leveret
