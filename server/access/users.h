#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/access/password.h"
#include "server/access/permissions.h"
#include "server/access/topic_permission.h"
#include "server/base/intrusive.h"
#include "server/base/name_map.h"
#include "server/topology/tenant_limits.h"
#include "storage/key.h"

namespace leveret {

class RightsWatcher : public ListHook<RightsWatcher> {
 public:
  // Called when anything about the user has changed. Must not change the broker.
  virtual void on_rights_changed() = 0;

 protected:
  ~RightsWatcher() = default;
};

// Connections share a user and its permissions. Both are changed in place, so connections see a change at once.
struct User {
  std::string name;
  PasswordHash password;
  std::vector<std::string> tags;
  NameMap<std::shared_ptr<Permissions>> permissions;  // By virtual host.
  storage::Id id = 0;
  TenantLimits limits;
  TopicPermissions topic_permissions;
  NameMap<std::shared_ptr<Permissions>> revoked;  // Open connections may still share these.
  // How many the user has open.
  mutable std::uint64_t connections = 0;
  mutable std::uint64_t channels = 0;
  mutable List<RightsWatcher> watchers;

  [[nodiscard]] bool has_tag(std::string_view tag) const { return std::ranges::count(tags, tag) > 0; }

  // Returns null if the user may use any key on that exchange.
  [[nodiscard]] const TopicPermission* topic_permission(std::string_view host, std::string_view exchange) const {
    const auto in_host = topic_permissions.find(host);
    if (in_host == topic_permissions.end()) return nullptr;
    const auto found = in_host->second.find(exchange);
    return found != in_host->second.end() ? &found->second : nullptr;
  }

  void permit(const std::string& host, Permissions::Patterns patterns) {
    std::shared_ptr<Permissions>& shared = permissions[host];
    if (!shared) shared = revoked.contains(host) ? revoked[host] : std::make_shared<Permissions>();
    *shared = Permissions(std::move(patterns));
  }

  // Returns false if the user had no permissions in that virtual host.
  bool revoke(const std::string& host) {
    const auto found = permissions.find(host);
    if (found == permissions.end()) return false;
    *found->second = Permissions();
    if (found->second.use_count() > 1) revoked[host] = found->second;
    permissions.erase(found);
    return true;
  }
};

class Users {
 public:
  using Map = std::map<std::string, std::shared_ptr<User>, std::less<>>;

  [[nodiscard]] bool empty() const { return users_.empty(); }
  [[nodiscard]] const Map& all() const { return users_; }
  void erase(const User& user) { users_.erase(users_.find(user.name)); }

  [[nodiscard]] std::shared_ptr<User> find(std::string_view name) const {
    const auto found = users_.find(name);
    return found != users_.end() ? found->second : nullptr;
  }

  // A new user has no password, tags or permissions.
  User& find_or_add(const std::string& name) {
    std::shared_ptr<User>& user = users_[name];
    if (!user) user = std::make_shared<User>(User{.name = name});
    return *user;
  }

  // Returns null unless there is such a user with that password.
  [[nodiscard]] std::shared_ptr<User> authenticate(std::string_view name, std::string_view password) const {
    const std::shared_ptr<User> user = find(name);
    return (user ? user->password : PasswordHash()).verifies(password) ? user : nullptr;
  }

 private:
  Map users_;
};

}  // namespace leveret
