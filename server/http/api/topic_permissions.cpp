#include "server/broker/user_edit.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/listing.h"
#include "server/http/walks.h"

namespace leveret::http {

Task list_topic_permissions(Call& call) {
  const Target& path = call.target;
  if (path.has("vhost")) std::ignore = call.host();
  if (path.has("user")) std::ignore = user_in_path(call);
  Listing listing(call);
  co_await each_user(call, [&](const User& user) {
    if (path.has("user") && user.name != path["user"]) return;
    for (json::object& entry : topic_permissions_json(user)) {
      if (!path.has("vhost") || entry["vhost"].as_string() == path["vhost"])
        listing.add(user.name, [&] { return std::move(entry); });
    }
  });
  co_await listing.finish();
}

// As on RabbitMQ, the answer has all of the user's entries in the virtual host, even if the path names an exchange.
void show_topic_permissions(Call& call) {
  json::array entries;
  for (json::object& entry : topic_permissions_json(user_in_path(call))) {
    if (entry["vhost"].as_string() == call.target["vhost"]) entries.emplace_back(std::move(entry));
  }
  if (entries.empty()) throw not_found();
  call.reply(entries);
}

void put_topic_permissions(Call& call) {
  const std::shared_ptr<User> user = call.broker().users().find(call.target["user"]);
  const bool existed = user && user->topic_permissions.contains(call.target["vhost"]);
  import_grant(call, "topic_permissions");
  call.answer_put(existed);
}

// RabbitMQ does not mind an exchange that has no entry, if the user has some other in the virtual host.
void delete_topic_permissions(Call& call) {
  User& user = user_in_path(call);
  const Target& path = call.target;
  if (!user.topic_permissions.contains(path["vhost"])) throw not_found();
  UserEdit(call.broker(), user).revoke_topics(path["vhost"], path.has("exchange") ? &path["exchange"] : nullptr);
}

}  // namespace leveret::http
