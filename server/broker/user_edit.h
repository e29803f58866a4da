#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/access/users.h"

namespace leveret {

class Broker;

// Changes one user, announces each change that makes a difference, and stores the user when it is destroyed.
class UserEdit {
 public:
  UserEdit(Broker& broker, User& user) : broker_(broker), user_(user) {}
  UserEdit(const UserEdit&) = delete;
  UserEdit& operator=(const UserEdit&) = delete;
  ~UserEdit();

  void set_account(const PasswordHash& password, const std::vector<std::string>& tags);
  void set_limits(const TenantLimits& limits);
  void permit(const std::string& host, const Permissions::Patterns& patterns);
  void permit_topics(const std::string& host, const std::string& exchange, const TopicPermission& permission);
  // These two return false if there was nothing to take away. Without `exchange`, all of the host's go.
  bool revoke(const std::string& host);
  bool revoke_topics(const std::string& host, const std::string* exchange = nullptr);

 private:
  void emit(std::string_view key, std::string_view name_header, const auto& fill);

  Broker& broker_;
  User& user_;
  bool is_changed_ = false;
};

}  // namespace leveret
