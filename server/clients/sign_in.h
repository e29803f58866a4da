#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/error.h"
#include "server/access/users.h"
#include "server/clients/client.h"

namespace leveret {

struct Credentials {
  std::string user;
  std::optional<std::string_view> password;  // Absent if the front end has proved the name in another way.
};

struct SignInResult {
  std::shared_ptr<User> user;  // Null if the sign-in failed.
  bool is_remote_guest = false;
  std::string cause;  // Why the sign-in failed, unless `is_remote_guest`. Log it, but never tell the client.
};

// `admits_guest` says whether the user named guest may sign in from where the client is.
[[nodiscard]] SignInResult sign_in(const Users& users, const Credentials& credentials, bool admits_guest);

// Sets `client.access` if its user may use that virtual host. Requires that `client.user` is set.
[[nodiscard]] protocol::MaybeError open_virtual_host(Client& client, std::string_view name);

}  // namespace leveret
