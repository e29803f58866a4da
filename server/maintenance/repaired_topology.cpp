#include "server/maintenance/repaired_topology.h"

#include <fmt/core.h>

#include "server/definitions/scratch_broker.h"

namespace leveret {
namespace {

using storage::Space;

constexpr const char* lost_and_found_host = "lost+found";

std::string stored_text(protocol::TableView record, std::string_view name) {
  return std::string(record[name].as_text().value_or(""));
}

}  // namespace

RepairedTopology::RepairedTopology(storage::Store& store, std::vector<std::string>& faults)
    : store_(store), faults_(faults) {
  for (const Space space : {Space::user, Space::virtual_host, Space::parameter, Space::policy, Space::operator_policy,
                            Space::exchange, Space::queue}) {
    keep_newest(space);
  }
  for (const Identity& added : complete_hosts(named_hosts_)) {
    if (std::get<2>(added) == event_exchange) continue;  // Formats before 4 never had it.
    faults_.push_back(fmt::format("made {} anew, since its record is lost", describe(added)));
  }
  drop_orphaned_bindings();
  if (!has_users_ && !faults_.empty()) faults_.emplace_back("no user is left; start with --definitions to add one");
  store_.sync_now();
}

RepairedTopology::Identity RepairedTopology::identity_of(Space space, protocol::TableView record) {
  if (space == Space::parameter) return {space, stored_text(record, "section"), stored_text(record, "identity")};
  return {space, stored_text(record, "vhost"), stored_text(record, "name")};
}

std::string RepairedTopology::describe(const Identity& identity) {
  const auto& [space, host, name] = identity;
  switch (space) {
    case Space::user: return fmt::format("user '{}'", name);
    case Space::virtual_host: return fmt::format("vhost '{}'", host);
    case Space::policy: return fmt::format("policy '{}' in vhost '{}'", name, host);
    case Space::operator_policy: return fmt::format("operator policy '{}' in vhost '{}'", name, host);
    case Space::exchange: return fmt::format("exchange '{}' in vhost '{}'", name, host);
    case Space::queue: return fmt::format("queue '{}' in vhost '{}'", name, host);
    default: return fmt::format("an imported entry of '{}'", host);
  }
}

std::string RepairedTopology::describe_owner(storage::Id id) const {
  return has_owner(id) ? describe(owners_.at(id)) : fmt::format("a lost queue or exchange (id {:x})", id);
}

void RepairedTopology::keep_newest(Space space) {
  store_.scan(storage::KeyRange::of(space), [&](const storage::Key& key, std::string_view bytes) {
    const protocol::TableView record(bytes);
    const Identity identity = identity_of(space, record);
    Known& known = known_[identity];
    if (known.id != 0) {
      store_.erase({space, known.id});
      owners_.erase(known.id);
      faults_.push_back(fmt::format("dropped an earlier {}, whose deletion is lost", describe(identity)));
    }
    known = {key.owner, known.id != 0};
    if (space == Space::exchange || space == Space::queue) owners_[key.owner] = identity;
    if (space == Space::user) {
      has_users_ = true;
      for (const protocol::Field& host : record["permissions"].as_table().value_or(protocol::TableView())) {
        named_hosts_.emplace(host.name);
      }
    } else if (space != Space::parameter) {
      named_hosts_.insert(stored_text(record, "vhost"));
    }
  });
}

// A scratch broker shows which records a new virtual host has.
std::vector<RepairedTopology::Identity> RepairedTopology::complete_hosts(const std::set<std::string>& names) {
  ScratchBroker scratch({});
  for (const std::string& name : names) scratch.broker().put_host({.name = name});
  std::vector<Identity> added;
  const storage::Commit* commit = scratch.broker().cut_commit();
  if (commit == nullptr) return added;
  for (const auto& [key, value] : commit->changes) {
    if (!value || (key.space != Space::virtual_host && key.space != Space::exchange)) continue;
    const Identity identity = identity_of(key.space, protocol::TableView(value->bytes));
    Known& known = known_[identity];
    if (known.id != 0) continue;
    known.id = store_.next_id();
    store_.put({key.space, known.id}, *value);
    added.push_back(identity);
  }
  return added;
}

void RepairedTopology::drop_orphaned_bindings() {
  std::set<std::string, std::less<>> seen;
  store_.scan(storage::KeyRange::of(Space::binding), [&](const storage::Key& key, std::string_view bytes) {
    const protocol::TableView record(bytes);
    const std::string host = stored_text(record, "vhost");
    const Identity source{Space::exchange, host, stored_text(record, "source")};
    const Identity destination{record["to-queue"].as_boolean() == true ? Space::queue : Space::exchange, host,
                               stored_text(record, "destination")};
    // If a queue or exchange replaced another of its name, a binding older than it belonged to the replaced object.
    const auto is_its_end = [&](const Identity& end) {
      const auto found = known_.find(end);
      return found != known_.end() && (!found->second.replaced_another || found->second.id < key.owner);
    };
    const bool has_ends = is_its_end(source) && is_its_end(destination);
    if (has_ends && seen.emplace(bytes).second) return;
    store_.erase(key);
    faults_.push_back(fmt::format("dropped {} binding '{}' from {} to {}", has_ends ? "a second copy of the" : "the",
                                  stored_text(record, "key"), describe(source), describe(destination)));
  });
}

storage::Id RepairedTopology::lost_and_found(storage::Id owner, std::string_view type) {
  const std::string name = fmt::format("{:x}", owner);
  const Identity identity{Space::queue, lost_and_found_host, name};
  Known& known = known_[identity];
  if (known.id != 0) return known.id;
  complete_hosts({lost_and_found_host});
  known.id = store_.next_id();
  owners_[known.id] = identity;
  const protocol::Table record = protocol::Table::build([&](protocol::FieldWriter& out) {
    out.name("vhost").text(lost_and_found_host).name("name").text(name).name("type").text(type);
    out.name("auto-delete").boolean(false).name("paused").boolean(false).name("arguments").table([] {});
  });
  store_.put({Space::queue, known.id}, std::string(record.view().bytes()));
  return known.id;
}

}  // namespace leveret
