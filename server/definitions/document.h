#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/field_writer.h"
#include "server/access/password.h"
#include "server/access/permissions.h"
#include "server/access/topic_permission.h"
#include "server/definitions/errors.h"
#include "server/topology/definitions.h"
#include "server/topology/parameter.h"
#include "server/topology/policies.h"
#include "server/topology/tenant_limits.h"

namespace leveret {

// What a definitions export asks for. Its entries have been read, but not checked against a broker.
struct DefinitionsDocument {
  template <typename T>
  struct Entry {
    std::string place;  // As errors name it: "queues[3]".
    std::string host;   // Empty for a user or a virtual host.
    T value;
    // If true, only the entry's name counts, so that entries which refer to it are not blamed too.
    bool has_error = false;
  };

  struct Account {
    std::string name;
    PasswordHash password;
    std::vector<std::string> tags;
    std::optional<TenantLimits> limits;  // If absent, an existing user keeps the limits that it has.
    std::string plain_password;          // Empty if the file has a hash.
  };
  struct Grant {
    std::string user;
    Permissions::Patterns patterns;
  };
  struct TopicGrant {
    std::string user;
    std::string exchange;
    TopicPermission permission;
  };
  struct Link {
    std::string source;
    std::string destination;
    bool to_queue = true;
    std::string key;
    protocol::Table arguments;
  };

  std::vector<Entry<HostDefinition>> hosts;
  std::vector<Entry<Account>> users;
  std::vector<Entry<Grant>> permissions;
  std::vector<Entry<TopicGrant>> topic_permissions;
  std::vector<Entry<TenantLimits>> host_limits;
  std::vector<Entry<Policy>> policies;  // Of both kinds.
  std::vector<Entry<ExchangeDefinition>> exchanges;
  std::vector<Entry<QueueDefinition>> queues;  // An empty type stands for the virtual host's default.
  std::vector<Entry<Link>> bindings;
  std::vector<Parameter> parameters;
  std::vector<std::string> warnings;  // One warning for each part that the broker does not use.
  DefinitionErrors errors;

  [[nodiscard]] std::size_t entry_count() const {
    return hosts.size() + users.size() + permissions.size() + policies.size() + exchanges.size() + queues.size() +
           bindings.size() + topic_permissions.size() + host_limits.size() + parameters.size();
  }

  // These add what a blank broker needs. The entries go first, so that the document can override them.
  void prepend_default_host() { hosts.insert(hosts.begin(), {"the default virtual host", "", {.name = "/"}}); }
  void prepend_default_user(const std::string& name, const std::string& password) {
    users.insert(users.begin(), {"the default user", "", {name, PasswordHash::of(password), {"administrator"}}});
    permissions.insert(permissions.begin(), {"the default user", "/", {name, Permissions::everything()}});
  }
};

}  // namespace leveret
