#pragma once

#include <functional>

#include "server/broker/broker.h"
#include "server/definitions/document.h"
#include "server/definitions/entry_check.h"
#include "server/definitions/errors.h"

namespace leveret {

// Adds what the broker lacks, and replaces users, permissions, limits, policies and parameters. It removes nothing.
// Every entry is checked before any is applied. Between slices an Import keeps no pointer to the broker's contents, so
// they may change, and any thread may construct or destroy it.
class Import {
 public:
  // A document of up to this many entries is applied in one slice, and so stored in one commit.
  static constexpr std::size_t most_entries_at_once = 200;

  struct Settings {
    std::string importer;  // The user who gets all permissions in new virtual hosts.
    bool is_dry_run = false;
  };

  Import(Broker& broker, DefinitionsDocument document, Settings settings);
  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;

  // Works until `is_over` says so, and returns true when it has finished. Throws InvalidDefinitions at the end of the
  // check, or IncompleteImport at the very end.
  [[nodiscard]] bool run_slice(const std::function<bool()>& is_over);
  // If this is true, the next slice should wait for a commit to be synced.
  [[nodiscard]] bool is_ahead_of_disk() const { return is_applying_ && broker_.gate().is_full(); }

  [[nodiscard]] const DefinitionsDocument& document() const { return document_; }

 private:
  template <typename T>
  using Entry = DefinitionsDocument::Entry<T>;

  struct Stage {
    std::size_t steps;
    std::function<void(std::size_t)> take_step;
  };
  // A user is one stored record, so all of a user's entries are applied together.
  struct UserEntries {
    const DefinitionsDocument::Account* account = nullptr;
    std::vector<Entry<DefinitionsDocument::Grant>*> grants;
    std::vector<Entry<DefinitionsDocument::TopicGrant>*> topic_grants;
  };
  // A virtual host's policies are applied together. Otherwise a low-priority policy could drop messages before the
  // policy that overrides it was applied.
  using HostPolicies = std::vector<Entry<Policy>*>;

  void add_step(std::function<void()> step);
  template <typename T>
  void add_steps(std::vector<T>& items, auto step);
  void plan_check();
  void plan_changes();

  // Records the entry's error, if it has one.
  template <typename T>
  bool passes(Entry<T>& entry);
  void check_queue_limit(std::string_view host_name, std::size_t added);
  void put_host(const HostDefinition& host);
  void permit_importer();
  void put_user(const UserEntries& entries);
  [[nodiscard]] bool must_follow_bindings(const HostPolicies& entries) const;
  void put_policies(HostPolicies& entries);
  void put_parameter(Parameter& parameter);
  void add(Entry<TenantLimits>& entry);
  void add(Entry<ExchangeDefinition>& entry);
  void add(Entry<QueueDefinition>& entry);
  void add(Entry<DefinitionsDocument::Link>& entry);

  Broker& broker_;
  DefinitionsDocument document_;
  Settings settings_;
  DocumentIndex index_;
  std::vector<UserEntries> users_;
  std::vector<HostPolicies> policies_;
  std::vector<std::string_view> new_hosts_;
  std::map<std::string_view, std::size_t> new_queues_;  // How many the broker lacks, by virtual host.

  std::vector<Stage> stages_;
  std::size_t stage_ = 0;
  std::size_t step_ = 0;
  bool is_applying_ = false;
};

// Imports in one slice, into the open commit. The broker is unchanged if this throws InvalidDefinitions.
void import_definitions(Broker& broker, DefinitionsDocument document);

}  // namespace leveret
