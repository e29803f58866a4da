#include "tools/leveretctl/moving/migration_plan.h"

#include <algorithm>
#include <charconv>
#include <fmt/format.h>

#include "tools/leveretctl/moving/differences.h"
#include "tools/leveretctl/moving/members.h"
#include "tools/leveretctl/moving/shovel.h"

namespace leveret::ctl {
namespace {

constexpr std::uint64_t most_bytes_in_flight = 64U << 20U;

ApiClient::Path in_scope(const Migration& migration, const char* list) {
  const auto& vhost = migration.to.chosen_vhost;
  return vhost ? ApiClient::Path{list, *vhost} : ApiClient::Path{list};
}

json::array listed_queues(const Migration& migration) {
  constexpr const char* columns =
      "vhost,name,type,exclusive,auto_delete,arguments,effective_policy_definition,messages,message_bytes,"
      "messages_unacknowledged";
  return migration.from.api().get(in_scope(migration, "queues"), {{"columns", columns}}).as_array();
}

std::vector<MigratedQueue> queues_in(const Migration& migration, const json::array& listed) {
  std::vector<MigratedQueue> queues;
  for (const json::value& entry : listed) {
    if (member(entry, "exclusive") == true) continue;
    MigratedQueue& queue = queues.emplace_back();
    queue.vhost = text_member(entry, "vhost");
    queue.name = text_member(entry, "name");
    queue.type = member(entry, "type").is_string() ? text_member(entry, "type") : "classic";
    // A declaration drops these from a name, and so would count the messages of another queue or of none.
    if (queue.name.find_first_of("\r\n") != std::string::npos)
      queue.problem = "its name has a line break; move its messages to another queue, and delete it";
    queue.is_auto_delete = member(entry, "auto_delete") == true;
    queue.unacknowledged = count_member(entry, "messages_unacknowledged").value_or(0);
    if (queue.type == "quorum")
      queue.delivery_limit = queue_setting(entry, "delivery-limit").value_or(default_delivery_limit);
    const std::uint64_t average_bytes = count_member(entry, "message_bytes").value_or(0) /
                                        std::max<std::uint64_t>(count_member(entry, "messages").value_or(0), 1);
    queue.prefetch = std::clamp<std::uint64_t>(most_bytes_in_flight / (average_bytes + 1), 1, migration.prefetch);
  }
  std::ranges::sort(queues, {}, [](const MigratedQueue& queue) { return std::tie(queue.vhost, queue.name); });
  return queues;
}

void erase_entries(json::object& definitions, std::string_view section, const auto& is_unwanted) {
  json::value* found = definitions.if_contains(section);
  if (found == nullptr || !found->is_array()) return;
  json::array& entries = found->get_array();
  entries.erase(std::remove_if(entries.begin(), entries.end(), is_unwanted), entries.end());
}

// An export of one virtual host does not name it.
void name_vhost(json::object& definitions, const std::string& vhost) {
  if (!definitions.emplace("vhosts", json::array({json::object({{"name", vhost}})})).second) return;
  for (const char* section : {"queues", "exchanges", "bindings", "policies", "parameters"}) {
    json::value* entries = definitions.if_contains(section);
    if (entries == nullptr || !entries->is_array()) continue;
    for (json::value& entry : entries->get_array()) {
      if (entry.is_object()) entry.get_object().emplace("vhost", vhost);
    }
  }
}

void keep_one_vhost(json::object& definitions, const std::string& vhost) {
  name_vhost(definitions, vhost);
  erase_entries(definitions, "vhosts", [&](const json::value& entry) { return text_member(entry, "name") != vhost; });
  for (const auto& section : definitions) {
    erase_entries(definitions, section.key(), [&](const json::value& entry) {
      return member(entry, "vhost").is_string() && text_member(entry, "vhost") != vhost;
    });
  }
}

// An import would replace the password, tags and permissions with which the migration, and any second run, logs in.
void keep_own_account(const Migration& migration, MigrationPlan& plan) {
  const std::string& user = migration.to_address.user;
  erase_entries(plan.definitions, "users", [&](const json::value& entry) {
    if (text_member(entry, "name") != user) return false;
    plan.differences.push_back(fmt::format(
        "user '{}' runs the migration, and so keeps the password, tags and permissions that it has here", user));
    return true;
  });
  for (const char* section : {"permissions", "topic_permissions"})
    erase_entries(plan.definitions, section,
                  [&](const json::value& entry) { return text_member(entry, "user") == user; });

  std::set<std::string> permitted;
  const json::value permissions = migration.to.api().get({"users", user, "permissions"});
  for (const json::value& permission : items_of(permissions)) permitted.insert(text_member(permission, "vhost"));
  if (plan.definitions["permissions"].is_null()) plan.definitions["permissions"].emplace_array();
  const json::value vhosts = plan.definitions["vhosts"];
  for (const json::value& vhost : items_of(vhosts)) {
    if (permitted.contains(text_member(vhost, "name")) || !plan.definitions["permissions"].is_array()) continue;
    plan.definitions["permissions"].get_array().push_back(
        {{"user", user}, {"vhost", member(vhost, "name")}, {"configure", ".*"}, {"write", ".*"}, {"read", ".*"}});
  }
}

void check_target(const Migration& migration, MigrationPlan& plan) {
  const json::value source = migration.from.api().get({"overview"});
  const json::value target = migration.to.api().get({"overview"});
  if (member(target, "leveret_version").is_null())
    throw std::runtime_error(migration.to_address.host_and_port() +
                             " is not Leveret; the broker to leave goes in --from");
  if (member(source, "node") == member(target, "node") && member(source, "listeners") == member(target, "listeners"))
    throw std::runtime_error("--from and --uri are the same broker");
  // Without --vhost every virtual host moves, which someone who names one in an address would not expect.
  for (const auto& [option, named] : {std::pair{"--from", migration.from.vhost()}, {"--uri", migration.to.vhost()}}) {
    if (named != "/" && named != migration.to.chosen_vhost)
      throw std::runtime_error(
          fmt::format("{} names vhost '{}'; choose it with --vhost, or leave it out", option, named));
  }
  if (!migration.impersonates) {
    plan.differences.emplace_back("messages lose their exchange and routing key, and another user's user_id");
    return;
  }
  const json::value user = migration.to.api().get({"whoami"});
  const auto tags = items_of(member(user, "tags"));
  if (std::ranges::find(tags, json::value("impersonator")) != tags.end()) return;
  plan.obstacles.push_back(fmt::format(
      "user '{0}' needs the impersonator tag, so that messages keep their exchange, routing key and user_id: run "
      "leveretctl declare user {0} --tags administrator,impersonator --password -, or pass --no-impersonate",
      migration.to_address.user));
}

// The import calls an entry such as "queues[3]", which means nothing to someone who has not seen the document.
std::string with_entry_named(const json::value& definitions, std::string remark) {
  const std::size_t open = remark.find('[');
  const std::size_t close = remark.find(']');
  if (open == std::string::npos || close == std::string::npos || close < open) return remark;
  const auto entries = items_of(member(definitions, remark.substr(0, open)));
  std::size_t index = entries.size();
  std::from_chars(remark.data() + open + 1, remark.data() + close, index);
  if (index >= entries.size()) return remark;
  const json::value& entry = entries[index];
  std::string name = fmt::format("'{}'", text_member(entry, member(entry, "name").is_null() ? "destination" : "name"));
  if (name == "''") name = fmt::format("'{}'", text_member(entry, "user"));
  if (member(entry, "vhost").is_string()) name += fmt::format(" in '{}'", text_member(entry, "vhost"));
  return remark.replace(open + 1, close - open - 1, name);
}

void check_import(const Migration& migration, const json::value& definitions, MigrationPlan& plan) {
  try {
    const json::value answer = migration.to.api().send("POST", {"definitions"}, definitions, {{"dry_run", "true"}});
    for (const json::value& warning : items_of(member(answer, "warnings")))
      plan.differences.push_back(with_entry_named(definitions, plain_text(warning)));
  } catch (const std::runtime_error& error) {
    std::string_view errors = error.what();
    for (std::size_t end = 0; end != std::string_view::npos; errors.remove_prefix(std::min(end + 2, errors.size()))) {
      end = errors.find("; ");
      plan.obstacles.push_back(with_entry_named(definitions, std::string(errors.substr(0, end))));
    }
  }
}

// The source hides the queues of a virtual host in which its user has no permissions.
void check_source_access(const Migration& migration, const json::value& definitions, MigrationPlan& plan) {
  std::set<std::string> vhosts;
  for (const json::value& queue : items_of(member(definitions, "queues"))) vhosts.insert(text_member(queue, "vhost"));
  for (const MigratedCache& cache : plan.caches) vhosts.insert(cache.vhost);
  if (vhosts.erase("") > 0) plan.obstacles.emplace_back("the definitions do not name their vhost; give it in --vhost");
  for (const std::string& vhost : vhosts) {
    try {
      const AmqpLink link(migration.source(vhost));
    } catch (const LinkError& error) {
      plan.obstacles.push_back(fmt::format("vhost '{}' of the source cannot be read: {}", vhost, error.what()));
    }
  }
}

// The list of bindings has those of exclusive queues too, which an export lacks.
std::vector<MigratedCache> caches_in(const Migration& migration, const json::value& definitions,
                                     const std::set<std::string>& keys) {
  std::vector<MigratedCache> caches;
  for (const json::value& exchange : items_of(member(definitions, "exchanges"))) {
    if (member(exchange, "type") != "x-lvc") continue;
    MigratedCache& cache = caches.emplace_back();
    cache.vhost = text_member(exchange, "vhost");
    cache.name = text_member(exchange, "name");
    cache.type = "x-lvc";
    try {
      const json::value bindings =
          migration.from.api().get({"exchanges", cache.vhost, cache.name, "bindings", "source"});
      for (const json::value& binding : items_of(bindings)) cache.keys.insert(text_member(binding, "routing_key"));
    } catch (const std::runtime_error& error) {
      cache.problem = error.what();
    }
    if (cache.keys.empty() && member(exchange, "auto_delete") == true) {
      cache.note = "not read, since it is auto-delete and an unbinding would delete it";
    } else {
      cache.keys.insert(keys.begin(), keys.end());
    }
    cache.left = cache.keys.size();
  }
  return caches;
}

}  // namespace

std::vector<MigratedQueue> queues_to_migrate(const Migration& migration) {
  return queues_in(migration, listed_queues(migration));
}

MigrationPlan plan_migration(const Migration& migration, std::optional<json::object> definitions,
                             const std::set<std::string>& keys) {
  MigrationPlan plan;
  check_target(migration, plan);
  plan.definitions = definitions ? std::move(*definitions) : migration.from.api().get({"definitions"}).as_object();
  if (migration.to.chosen_vhost) keep_one_vhost(plan.definitions, *migration.to.chosen_vhost);
  keep_own_account(migration, plan);
  // These describe the old cluster.
  erase_entries(plan.definitions, "global_parameters", [](const json::value& entry) {
    const std::string name = text_member(entry, "name");
    return name == "internal_cluster_id" || name == "cluster_name" || name == "cluster_tags";
  });
  const json::value document = plan.definitions;
  const json::array queues = listed_queues(migration);
  plan.queues = queues_in(migration, queues);
  plan.caches = caches_in(migration, document, keys);
  check_source_access(migration, document, plan);
  check_import(migration, document, plan);
  std::ranges::move(differences_in(document, queues), std::back_inserter(plan.differences));
  return plan;
}

}  // namespace leveret::ctl
