#include "server/cluster/transactions.h"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <stdexcept>

namespace leveret::cluster {
namespace {

namespace json = boost::json;
using Condition = Etcd::Transaction::Condition;

constexpr const char* id_key = "id";
constexpr const char* leader_key = "leader";
constexpr const char* in_sync_key = "in-sync";
constexpr const char* successor_key = "successor";
constexpr std::string_view node_prefix = "nodes/";

// After etcd has lost its data, a node that is away may know of a later term than any node that is present. Terms are
// moved on by more revisions than etcd can have made between two such nodes' terms.
constexpr Term forced_term_margin = 1'000'000'000;

std::string node_key(const std::string& node) { return std::string(node_prefix) + node; }

// Ids are written as text, since many readers of JSON lose the low bits of a large number.
json::value id_to_json(auto id) { return json::string(fmt::format("{:016x}", static_cast<std::uint64_t>(id))); }

template <typename Id>
Id id_from_json(const json::value& value) {
  return Id{std::stoull(std::string(value.as_string()), nullptr, 16)};
}

std::string id_value(ClusterId cluster, Term term_base) {
  return serialize(json::object{{"cluster", id_to_json(cluster)}, {"term_base", term_base}});
}

std::string in_sync_value(const DiskSet& members) {
  json::array disks;
  for (const DiskId disk : members) disks.push_back(id_to_json(disk));
  return serialize(disks);
}

void read_entry(const Etcd::Entry& entry, View& view) {
  const json::value value = json::parse(entry.value);
  const auto number = [&](std::string_view name) { return value.at(name).to_number<std::uint64_t>(); };
  const auto text = [&](std::string_view name) { return std::string(value.at(name).as_string()); };
  if (entry.key == id_key) {
    view.cluster = id_from_json<ClusterId>(value.at("cluster"));
    view.term_base = number("term_base");
  } else if (entry.key == leader_key) {
    view.leader = {text("node"), id_from_json<DiskId>(value.at("disk")), text("address"), entry.lease, entry.created};
  } else if (entry.key == in_sync_key) {
    for (const json::value& disk : value.as_array()) view.in_sync.push_back(id_from_json<DiskId>(disk));
    view.in_sync_changed_at = entry.modified;
  } else if (entry.key == successor_key) {
    view.successor = id_from_json<DiskId>(value);
  } else if (entry.key.starts_with(node_prefix)) {
    view.nodes.push_back({entry.key.substr(node_prefix.size()),
                          id_from_json<DiskId>(value.at("disk")),
                          text("address"),
                          id_from_json<ClusterId>(value.at("cluster")),
                          number("promised_term"),
                          {number("term"), number("commit"), number("total_bytes"), number("commit_time")},
                          number("cut_off_in")});
  }
}

Condition has_same_leader(const View& view) {
  return {leader_key, Condition::Field::created, view.leader ? view.leader->elected_at : 0};
}

Condition has_same_in_sync_set(const View& view) {
  return {in_sync_key, Condition::Field::modified, view.in_sync_changed_at};
}

}  // namespace

View read_view(const Etcd::Outcome& outcome) {
  View view{.revision = outcome.revision};
  for (const Etcd::Entry& entry : outcome.entries) {
    try {
      read_entry(entry, view);
    } catch (const std::exception&) {
      throw std::runtime_error(fmt::format("the cluster's key '{}' has a value that Leveret did not write", entry.key));
    }
  }
  return view;
}

namespace transactions {

Etcd::Transaction found_cluster(DiskId founder) {
  return {{{id_key, Condition::Field::created, 0}},
          {{id_key, id_value(founded_by(founder), 0)}, {in_sync_key, in_sync_value({founder})}}};
}

Etcd::Transaction stand_for_leader(const View& view, const ElectedLeader& candidate) {
  const json::object value{
      {"node", candidate.node}, {"disk", id_to_json(candidate.disk)}, {"address", candidate.address}};
  return {.conditions = {has_same_leader(view), has_same_in_sync_set(view)},
          .puts = {{leader_key, serialize(value), candidate.lease}},
          .erasures = {successor_key}};
}

Etcd::Transaction change_in_sync_set(const View& view, const DiskSet& members) {
  return {{has_same_leader(view), has_same_in_sync_set(view)}, {{in_sync_key, in_sync_value(members)}}};
}

Etcd::Transaction name_successor(const View& view, DiskId successor) {
  if (successor == DiskId()) return {{has_same_leader(view)}, {}, {successor_key}};
  return {{has_same_leader(view)}, {{successor_key, serialize(id_to_json(successor))}}};
}

Etcd::Transaction resign(const View& view, DiskId successor) {
  Etcd::Transaction transaction = name_successor(view, successor);
  transaction.erasures.emplace_back(leader_key);
  return transaction;
}

// A disk that is registered under another name belongs to a node that has been renamed.
Etcd::Transaction register_node(const View& view, const Registration& node) {
  const json::object value{{"disk", id_to_json(node.disk)},
                           {"address", node.address},
                           {"cluster", id_to_json(node.cluster)},
                           {"promised_term", node.promised_term},
                           {"term", node.last_commit.term},
                           {"commit", node.last_commit.index},
                           {"total_bytes", node.last_commit.total_bytes},
                           {"commit_time", node.last_commit.made_at},
                           {"cut_off_in", node.cut_off_in}};
  Etcd::Transaction transaction{.puts = {{node_key(node.node), serialize(value)}}};
  for (const Registration& other : view.nodes) {
    if (other.disk == node.disk && other.node != node.node) transaction.erasures.push_back(node_key(other.node));
  }
  return transaction;
}

Etcd::Transaction remove_node(const View& view, const Registration& node) {
  return {{has_same_in_sync_set(view)}, {}, {node_key(node.node)}};
}

Etcd::Transaction force_leader(const View& view, const Registration& node) {
  Term highest = 0;
  for (const Registration& other : view.nodes) highest = std::max(highest, other.promised_term);
  const bool has_lost_data = view.cluster == ClusterId() || view.term_base + view.revision < highest;
  const ClusterId cluster = view.cluster != ClusterId() ? view.cluster : node.cluster;
  return {{has_same_leader(view), has_same_in_sync_set(view)},
          {{id_key, id_value(cluster, has_lost_data ? highest + forced_term_margin : view.term_base)},
           {in_sync_key, in_sync_value({node.disk})}},
          {leader_key, successor_key}};
}

}  // namespace transactions
}  // namespace leveret::cluster
