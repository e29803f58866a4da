#include "server/definitions/import.h"

#include <fmt/core.h>
#include <map>
#include <utility>

#include "server/base/operation.h"
#include "server/broker/topology_events.h"
#include "server/broker/user_edit.h"
#include "server/definitions/parameters.h"

namespace leveret {
namespace {

template <typename T>
std::vector<T> values_of(std::map<std::string_view, T> by_name) {
  std::vector<T> values;
  values.reserve(by_name.size());
  for (auto& [name, value] : by_name) values.push_back(std::move(value));
  return values;
}

}  // namespace

void Import::add_step(std::function<void()> step) {
  stages_.push_back({1, [step = std::move(step)](std::size_t) { step(); }});
}

template <typename T>
void Import::add_steps(std::vector<T>& items, auto step) {
  stages_.push_back({items.size(), [&items, step](std::size_t position) { step(items[position]); }});
}

// While applying, what the document defines counts only if the broker has it by now.
template <typename T>
bool Import::passes(Entry<T>& entry) {
  static const DocumentIndex nothing;
  if (entry.has_error) return false;
  const protocol::MaybeError error = EntryCheck(broker_, is_applying_ ? nothing : index_, entry.host).of(entry.value);
  if (error) document_.errors.add(fmt::format("{}: {}", entry.place, error->cause()));
  entry.has_error = error.has_value();
  return !entry.has_error;
}

Import::Import(Broker& broker, DefinitionsDocument document, Settings settings)
    : broker_(broker), document_(std::move(document)), settings_(std::move(settings)), index_(document_) {
  plan_check();
  if (!settings_.is_dry_run) plan_changes();
}

void Import::plan_check() {
  const auto check = [this](auto& entry) { passes(entry); };
  add_steps(document_.permissions, check);
  add_steps(document_.topic_permissions, check);
  add_steps(document_.host_limits, check);
  add_steps(document_.policies, check);
  add_steps(document_.exchanges, check);
  add_steps(document_.queues, [this](Entry<QueueDefinition>& entry) {
    const VirtualHost* host = broker_.find_host(entry.host);
    if (passes(entry) && host != nullptr && host->find_queue(entry.value.name) == nullptr) ++new_queues_[entry.host];
  });
  add_steps(document_.bindings, check);
  add_step([this] {
    for (const auto& limits : document_.host_limits) new_queues_.erase(limits.host);
    for (const auto& [host, added] : new_queues_) check_queue_limit(host, added);
    if (document_.errors.count() > 0) throw InvalidDefinitions(document_.errors.text());
  });
}

// A document that sets a host's limits is not held to them, so that every export can be imported again.
void Import::check_queue_limit(std::string_view host_name, std::size_t added) {
  const VirtualHost* host = broker_.find_host(host_name);
  if (host == nullptr) return;
  const std::uint64_t limit = host->quota().limits()[TenantLimits::queues];
  if (host->quota().queues + added <= limit) return;
  document_.errors.add(
      fmt::format(R"(queues: Adding {} queue(s) to virtual host "{}" would exceed the limit of {} queue(s))", added,
                  host_name, limit));
}

void Import::plan_changes() {
  std::map<std::string_view, UserEntries> users;
  for (const auto& entry : document_.users) users[entry.value.name].account = &entry.value;
  for (auto& entry : document_.permissions) users[entry.value.user].grants.push_back(&entry);
  for (auto& entry : document_.topic_permissions) users[entry.value.user].topic_grants.push_back(&entry);
  users_ = values_of(std::move(users));
  std::map<std::string_view, HostPolicies> policies;
  for (auto& entry : document_.policies) policies[entry.host].push_back(&entry);
  policies_ = values_of(std::move(policies));

  const auto add_entry = [this](auto& entry) { this->add(entry); };
  add_step([this] { is_applying_ = true; });
  add_steps(document_.hosts, [this](const auto& entry) { put_host(entry.value); });
  add_steps(document_.host_limits, add_entry);
  add_step([this] { permit_importer(); });
  add_steps(users_, [this](const UserEntries& entries) { put_user(entries); });
  add_steps(policies_, [this](HostPolicies& entries) {
    if (!must_follow_bindings(entries)) put_policies(entries);
  });
  add_steps(document_.exchanges, add_entry);
  add_steps(document_.queues, add_entry);
  add_steps(document_.bindings, add_entry);
  add_steps(policies_, [this](HostPolicies& entries) { put_policies(entries); });
  add_steps(document_.parameters, [this](Parameter& parameter) { put_parameter(parameter); });
  add_step([this] {
    if (document_.errors.count() == 0) return;
    throw IncompleteImport("the broker changed during the import, which left out only these: " +
                           document_.errors.text());
  });
}

bool Import::run_slice(const std::function<bool()>& is_over) {
  const bool is_small = document_.entry_count() <= most_entries_at_once;
  for (; stage_ < stages_.size(); ++stage_, step_ = 0) {
    while (step_ < stages_[stage_].steps) {
      Operation operation(broker_.scheduler());
      stages_[stage_].take_step(step_++);
      operation.end();
      if (!(is_small && is_applying_) && is_over()) return false;
    }
  }
  return true;
}

void Import::put_host(const HostDefinition& host) {
  if (broker_.find_host(host.name) == nullptr) new_hosts_.push_back(host.name);
  broker_.put_host(host);
}

void Import::permit_importer() {
  const std::shared_ptr<User> importer = broker_.users().find(settings_.importer);
  if (!importer) return;
  const Permissions::Patterns everything = Permissions::everything();
  UserEdit edit(broker_, *importer);
  for (const std::string_view name : new_hosts_) {
    if (const VirtualHost* host = broker_.find_host(name)) edit.permit(host->name(), everything);
  }
}

void Import::put_user(const UserEntries& entries) {
  std::optional<UserEdit> edit;
  const auto edit_of = [&](const std::string& name) -> UserEdit& {
    return edit ? *edit : edit.emplace(broker_, broker_.users().find_or_add(name));
  };
  if (const DefinitionsDocument::Account* account = entries.account) {
    // A new salt would make every reload look like a change of password.
    const PasswordHash old = broker_.users().find_or_add(account->name).password;
    const bool is_same = old.algorithm == account->password.algorithm && old.verifies(account->plain_password);
    edit_of(account->name).set_account(is_same ? old : account->password, account->tags);
    if (account->limits) edit_of(account->name).set_limits(*account->limits);
  }
  for (Entry<DefinitionsDocument::Grant>* grant : entries.grants) {
    if (passes(*grant)) edit_of(grant->value.user).permit(grant->host, grant->value.patterns);
  }
  for (Entry<DefinitionsDocument::TopicGrant>* grant : entries.topic_grants) {
    if (passes(*grant))
      edit_of(grant->value.user).permit_topics(grant->host, grant->value.exchange, grant->value.permission);
  }
}

void Import::put_parameter(Parameter& parameter) {
  const ParameterName name = ParameterName::of(parameter);
  broker_.put_parameter(std::move(parameter));
  events::parameter_changed(broker_, name.host, name.component, name.name, "set");
}

void Import::add(Entry<TenantLimits>& entry) {
  if (passes(entry)) broker_.find_host(entry.host)->set_limits(entry.value);
}

// Policies normally go first, so that a new queue has its policy before it gets a message. But a policy that gives an
// existing queue a dead-letter exchange would lose messages until that exchange had its bindings.
bool Import::must_follow_bindings(const HostPolicies& entries) const {
  VirtualHost* host = broker_.find_host(entries.front()->host);
  return host != nullptr && !host->queues().empty() && std::ranges::any_of(entries, [](const Entry<Policy>* entry) {
           return entry->value.definition.view().find("dead-letter-exchange").has_value();
         });
}

// Leaves `entries` empty.
void Import::put_policies(HostPolicies& entries) {
  std::vector<Policy> policies;
  for (Entry<Policy>* entry : entries) {
    if (passes(*entry)) policies.push_back(entry->value);
  }
  if (!policies.empty()) broker_.find_host(entries.front()->host)->put_policies(std::move(policies));
  entries.clear();
}

void Import::add(Entry<ExchangeDefinition>& entry) {
  if (!passes(entry)) return;
  VirtualHost& host = *broker_.find_host(entry.host);
  if (host.find_exchange(entry.value.name) == nullptr) host.add_exchange(entry.value);
}

void Import::add(Entry<QueueDefinition>& entry) {
  if (!passes(entry)) return;
  VirtualHost& host = *broker_.find_host(entry.host);
  if (host.find_queue(entry.value.name) == nullptr) host.add_queue(with_type(entry.value, host), nullptr);
}

void Import::add(Entry<DefinitionsDocument::Link>& entry) {
  if (!passes(entry)) return;
  const VirtualHost& host = *broker_.find_host(entry.host);
  const DefinitionsDocument::Link& link = entry.value;
  Destination& destination = link.to_queue ? static_cast<Destination&>(*host.find_queue(link.destination))
                                           : *host.find_exchange(link.destination);
  VirtualHost::bind(*host.find_exchange(link.source), destination, link.key, link.arguments.view(),
                    VirtualHost::Binder::definitions);
}

void import_definitions(Broker& broker, DefinitionsDocument document) {
  std::ignore = Import(broker, std::move(document), {}).run_slice([] { return false; });
}

}  // namespace leveret
