// What users may ask about, and change in, their own accounts.

#include <boost/json/value_from.hpp>

#include "server/broker/user_edit.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"

namespace leveret::http {

void show_self(Call& call) {
  call.reply({{"name", call.user->name}, {"tags", json::value_from(call.user->tags)}, {"is_internal_user", true}});
}

void list_own_hosts(Call& call) {
  json::array hosts;
  for (const std::string& name : call.host_names()) {
    const auto granted = call.user->permissions.find(name);
    const bool has_any = granted != call.user->permissions.end();
    hosts.push_back({{"name", name},
                     {"permissions", has_any ? definition_json(*call.user, name, *granted->second) : json::value()},
                     {"default_exchange_rights", rights_json(call, *call.broker().find_host(name), "")}});
  }
  call.reply(hosts);
}

// The request has signed in with the present password, so it need not be given again.
void change_own_password(Call& call) {
  const std::string password = call.fields().text("password");
  if (password.empty()) throw bad_request("password: an empty one would lock you out");
  User& user = found(call.broker().users().find(call.user->name).get());
  UserEdit(call.broker(), user).set_account(PasswordHash::of(password), std::vector(user.tags));
}

json::object rights_json(const Call& call, const VirtualHost& host, std::string_view name) {
  json::object rights;
  for (const Right right : {Right::configure, Right::write, Right::read})
    rights[right_names.at(static_cast<std::size_t>(right))] = call.has_right(right, host.name(), name);
  return rights;
}

}  // namespace leveret::http
