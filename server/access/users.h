#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/access/password.h"
#include "server/access/permissions.h"
#include "server/broker/name_map.h"
#include "storage/key.h"

namespace leveret {

// Connections share a user and its permissions, which are changed in place, so a change holds for them at once.
struct User {
  std::string name;
  PasswordHash password;
  std::vector<std::string> tags;
  NameMap<std::shared_ptr<Permissions>> permissions;  // By virtual host.
  storage::Id id = 0;

  [[nodiscard]] bool has_tag(std::string_view tag) const { return std::ranges::count(tags, tag) > 0; }

  void permit(const std::string& host, Permissions::Patterns patterns) {
    std::shared_ptr<Permissions>& shared = permissions[host];
    if (!shared) shared = std::make_shared<Permissions>();
    *shared = Permissions(std::move(patterns));
  }
};

class Users {
 public:
  [[nodiscard]] bool empty() const { return users_.empty(); }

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

  // Null unless there is such a user with that password.
  [[nodiscard]] std::shared_ptr<User> authenticate(std::string_view name, std::string_view password) const {
    const std::shared_ptr<User> user = find(name);
    return (user ? user->password : PasswordHash()).verifies(password) ? user : nullptr;
  }

 private:
  NameMap<std::shared_ptr<User>> users_;
};

}  // namespace leveret
