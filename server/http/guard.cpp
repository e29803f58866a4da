#include "server/http/guard.h"

#include <boost/algorithm/string.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "common/base64.h"
#include "server/base/log.h"
#include "server/clients/sign_in.h"
#include "server/http/await_callback.h"
#include "server/http/sites.h"

namespace leveret::http {
namespace {

Task await_turn(LoginAttempt& attempt, const std::string& user) {
  const TimePoint now = time_of_day();
  const std::optional<TimePoint> turn = attempt.take_turn(user, now);
  if (!turn)
    throw Failure(Status::too_many_requests, "too_many_requests", "too many logins from this address have failed");
  if (*turn == now) co_return;
  boost::asio::steady_timer timer(co_await boost::asio::this_coro::executor, *turn - now);
  co_await timer.async_wait(boost::asio::use_awaitable);
}

void audit_login(const Call& call, const SignInResult& result) {
  const auto details = protocol::Table::build([&](protocol::FieldWriter& out) {
    out.name("protocol").text("HTTP");
    if (!result.user) out.name("error").text(result.cause);
  });
  const log::Actor actor{result.user ? result.user->name : result.known_name, call.peer.address};
  const char* event = result.user ? "user.authentication.success" : "user.authentication.failure";
  log::audit(log::Level::info, event, &actor, details.view());
  call.node.audit_trail.add(time_of_day(), event, &actor, details.view());
}

// Every request signs in, so a user's requests from one address are audited only now and then.
bool is_due_for_audit(const Call& call) {
  constexpr std::chrono::minutes interval{10};
  constexpr std::size_t most_remembered = 10'000;
  if (call.node.audited_logins.size() == most_remembered) call.node.audited_logins.clear();
  TimePoint& last = call.node.audited_logins[{call.user->name, call.peer.remote.host}];
  if (time_of_day() - last < interval) return false;
  last = time_of_day();
  return true;
}

Task log_in(Call& call) {
  constexpr std::string_view scheme = "Basic ";
  const std::string_view header = call.request[Header::authorization];
  const std::string login =
      boost::istarts_with(header, scheme) ? from_base64(header.substr(scheme.size())).value_or("") : "";
  const std::size_t colon = login.find(':');
  if (colon == std::string::npos)
    throw Failure(Status::unauthorized, "not_authorized", "a login is needed, by basic authentication");

  const Credentials credentials{login.substr(0, colon), std::string_view(login).substr(colon + 1)};
  LoginAttempt attempt(call.node.logins, call.peer);
  if (!call.user) co_await await_turn(attempt, credentials.user);
  std::shared_ptr<const Users> own_copy;
  if (!call.uses_broker) {
    own_copy = co_await await_callback<std::shared_ptr<const Users>>(
        [&](auto done) { call.node.cluster->find_user(credentials.user, std::move(done)); });
    if (!own_copy) throw unavailable("this node cannot read its users");
  }
  const SignInResult result =
      attempt.sign_in(own_copy ? *own_copy : call.broker().users(), credentials, admits_guest(call), time_of_day());
  call.user = result.user;
  if (call.user) {
    if (is_due_for_audit(call)) audit_login(call, result);
    co_return;
  }
  audit_login(call, result);
  if (result.is_remote_guest) throw not_authorised("User can only log in via localhost");
  log::peer_warning("HTTP login from {} failed", call.peer.address);
  throw Failure(Status::unauthorized, "not_authorized", "Not_Authorized");
}

void check_tags(const Call& call, Route::Tag needed) {
  const bool makes_policies = call.is_administrator() || call.user->has_tag("policymaker");
  if (!may_use_api(*call.user)) throw not_authorised("Not management user");
  if (needed == Route::monitoring && !call.is_monitor()) throw not_authorised("Not monitor user");
  if (needed == Route::policymaker && !makes_policies) throw not_authorised("User not authorised to access object");
  if (needed == Route::administrator && !call.is_administrator()) throw not_authorised("Not administrator user");
}

}  // namespace

bool may_use_api(const User& user) {
  return std::ranges::any_of(std::array{"management", "policymaker", "monitoring", "administrator"},
                             [&](const char* tag) { return user.has_tag(tag); });
}

Task admit(Call& call, const Route& route) {
  if (call.node.options.tls_only && !call.peer.uses_tls && !route.path.starts_with("/health")) {
    throw Failure(Status::forbidden, "forbidden", "with --tls-only this is served over HTTPS alone; see --https-port");
  }
  if (route.needs == Route::anyone) co_return;
  if (route.method != Verb::get && is_from_another_site(call.request))
    throw Failure(Status::forbidden, "forbidden", "a page on another site may not change anything");
  if (route.needs == Route::feed) require_allowed_site(call);
  if (const auto token = route.needs == Route::feed ? call.target.query("token") : std::nullopt) {
    call.node.begin_work();
    call.grant = read_token(*token, call.broker());
    call.user = call.broker().users().find(call.grant->user);
  } else {
    co_await log_in(call);
  }
  check_tags(call, route.needs);
}

}  // namespace leveret::http
