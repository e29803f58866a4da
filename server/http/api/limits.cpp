#include <fmt/format.h>

#include "server/broker/user_edit.h"
#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
#include "server/http/walks.h"

namespace leveret::http {
namespace {

// Returns `limits` with the change that the request asks for.
TenantLimits changed_limits(Call& call, const TenantLimits& limits, std::span<const std::string_view> known) {
  const std::string& name = call.target["limit"];
  if (call.request.method() == Verb::delete_) return limits.with(name, std::nullopt);
  require_known_limit(name, known);
  const json::value* value = call.fields().find("value");
  if (value == nullptr || !value->is_int64()) throw bad_request("value: expected a whole number, or -1 for no limit");
  return limits.with(name, value->get_int64());
}

}  // namespace

Task list_host_limits(Call& call) {
  Listing listing(call);
  for (const std::string& name : call.host_names()) {
    const TenantLimits& limits = call.broker().find_host(name)->quota().limits();
    if (!limits.empty())
      listing.add(name, [&] { return json::object{{"vhost", name}, {"value", to_json(limits.view())}}; });
  }
  co_await listing.finish();
}

void require_known_limit(std::string_view name, std::span<const std::string_view> known) {
  if (std::ranges::count(known, name) == 0)
    throw bad_request("'{}' is not a limit; expected one of {}", name, fmt::join(known, ", "));
}

void change_host_limit(Call& call) {
  VirtualHost& host = call.host();
  host.set_limits(changed_limits(call, host.quota().limits(), TenantLimits::of_host));
}

// Users other than administrators see only their own.
Task list_user_limits(Call& call) {
  const bool names_user = call.target.has("user");
  if (names_user && !call.is_administrator() && call.target["user"] != call.user->name)
    throw not_authorised("Not administrator user");
  if (names_user) std::ignore = user_in_path(call);
  Listing listing(call);
  co_await each_user(call, [&](const User& user) {
    const bool is_shown =
        names_user ? user.name == call.target["user"] : call.is_administrator() || &user == call.user.get();
    if (is_shown && !user.limits.empty())
      listing.add(user.name, [&] { return json::object{{"user", user.name}, {"value", to_json(user.limits.view())}}; });
  });
  co_await listing.finish();
}

void change_user_limit(Call& call) {
  const std::shared_ptr<User> user = call.broker().users().find(call.target["user"]);
  if (!user && call.request.method() == Verb::delete_) throw not_found();
  if (!user) throw bad_request("no user '{}'", call.target["user"]);
  const TenantLimits limits = changed_limits(call, user->limits, TenantLimits::of_user);
  UserEdit(call.broker(), *user).set_limits(limits);
}

}  // namespace leveret::http
