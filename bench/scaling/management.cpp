#include <boost/algorithm/string/replace.hpp>
#include <deque>
#include <fmt/format.h>

#include "bench/scaling/operation.h"

namespace leveret::perf::scaling {
namespace {

// Returns a section of a definitions file. In `entry`, each @ stands for the entry's number.
std::string section(std::string_view name, std::uint64_t count, std::string_view entry) {
  std::vector<std::string> entries;
  entries.reserve(count);
  for (std::uint64_t index = 0; index < count; ++index)
    entries.push_back(boost::replace_all_copy(std::string(entry), "@", std::to_string(index)));
  return fmt::format(R"("{}": [{}])", name, fmt::join(entries, ","));
}

std::string queues(std::uint64_t count) {
  return section("queues", count, R"({"name": "q@", "vhost": "/"})") + "," +
         section("bindings", count,
                 R"({"source": "amq.topic", "vhost": "/", "destination": "q@", "destination_type": "queue",
                     "routing_key": "k.@"})");
}

std::string policies(std::uint64_t count) {
  return section("policies", count,
                 R"({"name": "p@", "vhost": "/", "pattern": "^app@\\.", "definition": {"max-length": 10}})");
}

std::string users(std::uint64_t count) {
  return section("users", count, R"({"name": "u@", "password": "secret", "tags": []})") + "," +
         section("permissions", count,
                 R"({"user": "u@", "vhost": "/", "configure": "^u@-", "write": ".*", "read": ".*"})");
}

std::string hosts(std::uint64_t count) { return section("vhosts", count, R"({"name": "v@"})"); }

using Sections = std::string (*)(std::uint64_t count);

void load(Trial& trial, const std::string& sections) { trial.api("POST", "/definitions", "{" + sections + "}"); }

auto import_of(Sections sections) {
  return [=](Trial& trial) {
    const std::string text = sections(trial.size());
    trial.measure([&] { load(trial, text); });
  };
}

auto among(Sections sections, const char* method, const char* path, const char* body = "") {
  return [=](Trial& trial) {
    load(trial, sections(trial.size()));
    trial.measure([&] { trial.api(method, path, body); });
  };
}

constexpr const char* policy_for_all = R"({"pattern": "^q", "definition": {"message-ttl": 60000}})";

void policy_among_policies(Trial& trial) {
  load(trial, policies(trial.size()) + "," + queues(trial.scaled(1000)));
  trial.measure([&] { trial.api("PUT", "/policies/%2F/z", policy_for_all); });
}

void declare_among_policies(Trial& trial) {
  load(trial, policies(trial.size()));
  trial.measure([&] { trial.client().declare_bound_queues(trial.scaled(1000), "amq.fanout"); });
}

// The probe and the trial's client stay in the virtual host "/".
Address add_host(Trial& trial) {
  trial.api("PUT", "/vhosts/v", "{}");
  Address address = trial.address();
  address.virtual_host = "v";
  return address;
}

void delete_host_of_queues(Trial& trial) {
  Client owner(add_host(trial));
  owner.declare_bound_queues(trial.size(), "amq.fanout");
  owner.finish();
  trial.measure([&] { trial.api("DELETE", "/vhosts/v"); });
}

void delete_host_of_connections(Trial& trial) {
  const Address address = add_host(trial);
  std::deque<Link> links;
  while (links.size() < trial.size()) links.emplace_back(address);
  trial.measure([&] { trial.api("DELETE", "/vhosts/v"); });
}

}  // namespace

std::vector<Operation> management_operations() {
  return {
      {"import-queues", "Imports N queues, each with a binding", 50'000, import_of(queues)},
      {"import-policies", "Imports N policies", 5000, import_of(policies)},
      {"import-users", "Imports N users, each with permissions", 10'000, import_of(users)},
      {"import-hosts", "Imports N virtual hosts", 5000, import_of(hosts)},
      {"export-queues", "Exports N queues, each with a binding", 50'000, among(queues, "GET", "/definitions")},
      {"list-queues", "Lists N queues, sorted by depth", 20'000, among(queues, "GET", "/queues?sort=messages")},
      {"list-permissions", "Lists the permissions of N users", 10'000, among(users, "GET", "/permissions")},
      {"list-hosts", "Lists N virtual hosts", 5000, among(hosts, "GET", "/vhosts")},
      {"overview", "Reads the overview of N queues", 50'000, among(queues, "GET", "/overview")},
      {"policy-among-queues", "Puts a policy that applies to N queues", 50'000,
       among(queues, "PUT", "/policies/%2F/p", policy_for_all)},
      {"policy-among-policies", "Puts a policy among N others and 1,000 queues", 1000, policy_among_policies},
      {"declare-among-policies", "Declares 1,000 queues among N policies", 1000, declare_among_policies},
      {"delete-host-queues", "Deletes a virtual host with N queues", 50'000, delete_host_of_queues},
      {"delete-host-connections", "Deletes a virtual host with N connections", 5000, delete_host_of_connections},
  };
}

}  // namespace leveret::perf::scaling
