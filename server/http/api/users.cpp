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

}  // namespace leveret::http
