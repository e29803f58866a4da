// Permissions and topic permissions.
#include "server/broker/user_edit.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/listing.h"
#include "server/http/walks.h"

namespace leveret::http {
namespace {

// Lists the entries that `entries_of` gives, for the user and the virtual host in the path, if it names them.
Task list_grants(Call& call, std::vector<json::object> (*entries_of)(const User&)) {
  const Target& path = call.target;
  if (path.has("vhost")) std::ignore = call.host();
  if (path.has("user")) std::ignore = user_in_path(call);
  Listing listing(call);
  co_await each_user(call, [&](const User& user) {
    if (path.has("user") && user.name != path["user"]) return;
    for (json::object& entry : entries_of(user)) {
      if (!path.has("vhost") || entry["vhost"].as_string() == path["vhost"])
        listing.add(user.name, [&] { return std::move(entry); });
    }
  });
  co_await listing.finish();
}

// Imports the body as an entry of `section`, for the user and the virtual host in the path.
void import_grant(Call& call, const char* section) {
  if (!call.broker().users().find(call.target["user"]) || call.broker().find_host(call.target["vhost"]) == nullptr)
    throw bad_request("vhost_or_user_not_found");
  call.document()["vhost"] = call.target["vhost"];
  call.document()["user"] = call.target["user"];
  import_entry(call, section);
}

}  // namespace

Task list_permissions(Call& call) { return list_grants(call, permissions_json); }

void show_permissions(Call& call) {
  const User& user = user_in_path(call);
  const auto granted = user.permissions.find(call.target["vhost"]);
  if (granted == user.permissions.end()) throw not_found();
  reply_with_columns(call, definition_json(user, granted->first, *granted->second));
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

Task list_topic_permissions(Call& call) { return list_grants(call, topic_permissions_json); }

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
