#include "server/broker/user_edit.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/listing.h"
#include "server/http/walks.h"

namespace leveret::http {

User& user_in_path(const Call& call) { return found(call.broker().users().find(call.target["user"]).get()); }

Task list_users(Call& call) {
  Listing listing(call);
  co_await each_user(call, [&](const User& user) { listing.add(user.name, [&] { return definition_json(user); }); });
  co_await listing.finish();
}

Task list_users_without_permissions(Call& call) {
  Listing listing(call);
  co_await each_user(call, [&](const User& user) {
    if (user.permissions.empty()) listing.add(user.name, [&] { return definition_json(user); });
  });
  co_await listing.finish();
}

void show_user(Call& call) { reply_with_columns(call, definition_json(user_in_path(call))); }

// As on RabbitMQ, a user who is put without a password has none.
void put_user(Call& call) {
  const std::shared_ptr<User> old = call.broker().users().find(call.target["user"]);
  if (call.fields().find("tags") == nullptr) throw bad_request("tags_not_present");
  call.document()["name"] = call.target["user"];
  import_entry(call, "users");
  call.answer_put(old != nullptr);
}

Task delete_user(Call& call) {
  const std::string& name = call.target["user"];
  const std::string reason = fmt::format("user '{}' is deleted", user_in_path(call).name);
  co_await close_connections_where(call, reason, [&](const Client& client) { return client.user->name == name; });
  call.broker().remove_user(user_in_path(call));
}

Task list_permissions(Call& call) {
  const Target& path = call.target;
  if (path.has("vhost")) std::ignore = call.host();
  if (path.has("user")) std::ignore = user_in_path(call);
  Listing listing(call);
  co_await each_user(call, [&](const User& user) {
    if (path.has("user") && user.name != path["user"]) return;
    for (const auto& granted : user.permissions) {
      if (path.has("vhost") && granted.first != path["vhost"]) continue;
      listing.add(user.name, [&] { return definition_json(user, granted.first, *granted.second); });
    }
  });
  co_await listing.finish();
}

void show_permissions(Call& call) {
  const User& user = user_in_path(call);
  const auto granted = user.permissions.find(call.target["vhost"]);
  if (granted == user.permissions.end()) throw not_found();
  reply_with_columns(call, definition_json(user, granted->first, *granted->second));
}

void import_grant(Call& call, const char* section) {
  if (!call.broker().users().find(call.target["user"]) || call.broker().find_host(call.target["vhost"]) == nullptr)
    throw bad_request("vhost_or_user_not_found");
  call.document()["vhost"] = call.target["vhost"];
  call.document()["user"] = call.target["user"];
  import_entry(call, section);
}

void put_permissions(Call& call) {
  const std::shared_ptr<User> user = call.broker().users().find(call.target["user"]);
  const bool existed = user && user->permissions.contains(call.target["vhost"]);
  import_grant(call, "permissions");
  call.answer_put(existed);
}

// As on RabbitMQ, open connections and their consumers stay unless the caller asks otherwise.
Task delete_permissions(Call& call) {
  const bool closes = call.target.strict_flag("close_connections");
  const std::string& host = call.target["vhost"];
  if (!UserEdit(call.broker(), user_in_path(call)).revoke(host)) throw not_found();
  if (!closes) co_return;
  std::uint64_t closed = 0;
  const std::string reason = fmt::format("access to vhost '{}' is revoked", host);
  co_await close_connections_where(call, reason, [&](const Client& client) {
    const bool is_chosen = client.user->name == call.target["user"] && client.access->host().name() == host;
    closed += is_chosen ? 1 : 0;
    return is_chosen;
  });
  call.reply(json::object({{"closed", closed}}));
}

}  // namespace leveret::http
