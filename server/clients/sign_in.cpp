#include "server/clients/sign_in.h"

#include <fmt/core.h>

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

}  // namespace

SignInResult sign_in(const Users& users, const Credentials& credentials, bool admits_guest) {
  // This check comes before the password's, or a remote client could test guesses at guest's password.
  if (credentials.user == "guest" && !admits_guest) return {.is_remote_guest = true};
  std::shared_ptr<User> user =
      credentials.password ? users.authenticate(credentials.user, *credentials.password) : users.find(credentials.user);
  if (!user) return {.cause = cause_of_failure(users, credentials)};
  return {.user = std::move(user)};
}

protocol::MaybeError open_virtual_host(Client& client, std::string_view name) {
  using protocol::ReplyCode;
  if (!client.peer.refusal.empty()) return refuse(ReplyCode::not_allowed, "{}", client.peer.refusal);
  VirtualHost* host = client.broker.find_host(name);
  if (host == nullptr || host->is_being_removed()) return refuse(ReplyCode::not_allowed, "vhost {} not found", name);
  const auto permissions = client.user->permissions.find(name);
  // The user may have been deleted since it signed in.
  if (permissions == client.user->permissions.end() || client.broker.users().find(client.user->name) != client.user) {
    return refuse(ReplyCode::not_allowed, "access to vhost '{}' refused for user '{}'", name, client.user->name);
  }
  client.access = std::make_unique<HostAccess>(*host, client.user, permissions->second, &client.exclusive_queues);
  return std::nullopt;
}

}  // namespace leveret
