#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/error.h"
#include "server/access/login_throttle.h"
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
  // Why the sign-in failed, and the name if it is a user's. Log them, but never tell the client.
  std::string cause;
  std::string known_name;
};

// `admits_guest` says whether the user named guest may sign in from where the client is.
[[nodiscard]] SignInResult sign_in(const Users& users, const Credentials& credentials, bool admits_guest);

// Signs a client in, and tells the throttle, the log and the event exchange how that went. Requires that the throttle
// has given it a turn, and that `client.mechanism` is set.
[[nodiscard]] SignInResult log_in(Client& client, LoginThrottle& throttle, const Credentials& credentials,
                                  std::string_view protocol);

// Returns an error if the user may open no more channels.
[[nodiscard]] protocol::MaybeError check_channel_limit(const Client& client);

// Sets `client.access` if its user may use that virtual host, and both have room for a connection. Requires that
// `client.user` is set. HostAccess describes `client_id`.
[[nodiscard]] protocol::MaybeError open_virtual_host(Client& client, std::string_view name, std::string client_id = {});

}  // namespace leveret
