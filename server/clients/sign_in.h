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

// One client's attempt to sign in, under the throttle of its address. It must not outlive either.
class LoginAttempt {
 public:
  LoginAttempt(LoginThrottle& throttle, const Peer& peer) : throttle_(throttle), peer_(peer) {}

  // Returns when the credentials may be checked, or nullopt if they must be refused unchecked. Only the first call
  // takes a turn, so a front end that has waited may handle the same login again.
  [[nodiscard]] std::optional<TimePoint> take_turn(std::string_view user, TimePoint now);
  // Checks the credentials, and tells the throttle the result. Requires that the turn has come. `admits_guest` says
  // whether the user named guest may sign in from where the client is.
  [[nodiscard]] SignInResult sign_in(const Users& users, const Credentials& credentials, bool admits_guest,
                                     TimePoint now);

 private:
  LoginThrottle& throttle_;
  const Peer& peer_;
  bool has_turn_ = false;
};

// Signs a client in, and tells the log and the event exchange how that went. Requires that the attempt's turn has come,
// and that `client.mechanism` is set.
[[nodiscard]] SignInResult log_in(Client& client, LoginAttempt& attempt, const Credentials& credentials,
                                  std::string_view protocol);

// Returns an error if the user may open no more channels.
[[nodiscard]] protocol::MaybeError check_channel_limit(const Client& client);

// Sets `client.access` if its user may use that virtual host, and both have room for a connection. Requires that
// `client.user` is set. HostAccess describes `client_id`.
[[nodiscard]] protocol::MaybeError open_virtual_host(Client& client, std::string_view name, std::string client_id = {});

}  // namespace leveret
