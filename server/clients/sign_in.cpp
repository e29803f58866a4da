#include "server/clients/sign_in.h"

#include <fmt/core.h>

#include "server/clients/client_events.h"

namespace leveret {
namespace {

std::string cause_of_failure(const Users& users, const Credentials& credentials) {
  if (!credentials.password) {
    if (credentials.user.empty()) return "it showed no verified certificate with a common name";
    return fmt::format("no user '{}'", credentials.user);
  }
  // An unknown name that came with a password is not logged, since the two may have been swapped.
  if (!users.find(credentials.user)) return "no such user";
  return fmt::format("{} password for user '{}'", credentials.password->empty() ? "empty" : "wrong", credentials.user);
}

SignInResult check_credentials(const Users& users, const Credentials& credentials, bool admits_guest) {
  // This check comes before the password's, or a remote client could test guesses at guest's password.
  if (credentials.user == "guest" && !admits_guest)
    return {.is_remote_guest = true, .cause = "guest may sign in only from this machine", .known_name = "guest"};
  std::shared_ptr<User> user =
      credentials.password ? users.authenticate(credentials.user, *credentials.password) : users.find(credentials.user);
  if (!user)
    return {.cause = cause_of_failure(users, credentials),
            .known_name = users.find(credentials.user) ? credentials.user : ""};
  return {.user = std::move(user)};
}

protocol::MaybeError check_connection_limits(const VirtualHost& host, const User& user) {
  if (auto error = host.quota().check_connection(user.name)) return error;
  const std::uint64_t limit = user.limits[TenantLimits::connections];
  if (user.connections < limit) return std::nullopt;
  return refuse(protocol::ReplyCode::not_allowed,
                "connection refused for user '{}': user connection limit ({}) is reached", user.name, limit);
}

}  // namespace

std::optional<TimePoint> LoginAttempt::take_turn(std::string_view user, TimePoint now) {
  if (std::exchange(has_turn_, true)) return now;
  return throttle_.take_turn(peer_.remote.host, user, now);
}

SignInResult LoginAttempt::sign_in(const Users& users, const Credentials& credentials, bool admits_guest,
                                   TimePoint now) {
  SignInResult result = check_credentials(users, credentials, admits_guest);
  if (result.user) {
    throttle_.note_success(peer_.remote.host, credentials.user);
  } else {
    throttle_.note_failure(peer_.remote.host, credentials.user, now);
  }
  return result;
}

SignInResult log_in(Client& client, LoginAttempt& attempt, const Credentials& credentials, std::string_view protocol) {
  const Peer& peer = client.peer;
  SignInResult result = attempt.sign_in(client.broker.users(), credentials, peer.admits_guest, client.broker.now());
  if (result.user) {
    client.user = result.user;
    client.actor = {result.user->name, peer.address};
    events::login_succeeded(client, protocol);
  } else {
    events::login_failed(client, protocol, result.known_name, result.cause);
    if (!result.is_remote_guest) log::peer_warning("login from {} failed: {}", peer.address, result.cause);
  }
  return result;
}

protocol::MaybeError check_channel_limit(const Client& client) {
  const std::uint64_t limit = client.user->limits[TenantLimits::channels];
  if (client.user->channels < limit) return std::nullopt;
  ++client.broker.statistics().limit_refusals[TenantLimits::channels];
  return refuse(protocol::ReplyCode::not_allowed,
                "number of channels opened for user '{}' has reached the maximum allowed user limit of ({})",
                client.user->name, limit);
}

protocol::MaybeError open_virtual_host(Client& client, std::string_view name, std::string client_id) {
  using protocol::ReplyCode;
  if (!client.peer.refusal.empty()) return refuse(ReplyCode::not_allowed, "{}", client.peer.refusal);
  VirtualHost* host = client.broker.find_host(name);
  if (host == nullptr || host->is_being_removed()) return refuse(ReplyCode::not_allowed, "vhost {} not found", name);
  const auto permissions = client.user->permissions.find(name);
  // The user may have been deleted since it signed in.
  if (permissions == client.user->permissions.end() || client.broker.users().find(client.user->name) != client.user) {
    return refuse(ReplyCode::not_allowed, "access to vhost '{}' refused for user '{}'", name, client.user->name);
  }
  if (auto error = check_connection_limits(*host, *client.user)) {
    ++client.broker.statistics().limit_refusals[TenantLimits::connections];
    return error;
  }
  client.access = std::make_unique<HostAccess>(*host, client.user, permissions->second, &client.exclusive_queues,
                                               std::move(client_id));
  return std::nullopt;
}

}  // namespace leveret
