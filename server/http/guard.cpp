#include "server/http/guard.h"

#include <boost/algorithm/string.hpp>
#include <boost/url/authority_view.hpp>

#include "common/base64.h"
#include "server/base/log.h"
#include "server/clients/sign_in.h"
#include "server/http/await_callback.h"

namespace leveret::http {
namespace {

// A browser may add a remembered login to a request that another site's page makes. But its Sec-Fetch-Site and Origin
// headers say where the request came from, and a page cannot forge them.
bool is_from_another_site(const Call::Request& request) {
  if (const std::string_view site = request["Sec-Fetch-Site"]; !site.empty())
    return site != "same-origin" && site != "none";
  const std::string_view origin = request[Header::origin];
  return !origin.empty() && !boost::iends_with(origin, "://" + std::string(request[Header::host]));
}

// Guards against DNS rebinding: another site can point its name at loopback, and knows guest's password. Its reads
// carry no Origin, so only the Host header shows them.
bool is_for_a_named_site(const Call::Request& request) {
  if (request[Header::host].empty()) return false;
  const auto site = boost::urls::parse_authority(request[Header::host]);
  return !site || (site->host_type() == boost::urls::host_type::name && !boost::iequals(site->host(), "localhost"));
}

Task log_in(Call& call) {
  constexpr std::string_view scheme = "Basic ";
  const std::string_view header = call.request[Header::authorization];
  const std::string login =
      boost::istarts_with(header, scheme) ? from_base64(header.substr(scheme.size())).value_or("") : "";
  const std::size_t colon = login.find(':');
  if (colon == std::string::npos)
    throw Failure(Status::unauthorized, "not_authorized", "a login is needed, by basic authentication");

  const bool admits_guest =
      call.node.options.allows_remote_guest || (call.peer.admits_guest && !is_for_a_named_site(call.request));
  const Credentials credentials{login.substr(0, colon), std::string_view(login).substr(colon + 1)};
  std::shared_ptr<const Users> own_copy;
  if (!call.uses_broker) {
    own_copy = co_await await_callback<std::shared_ptr<const Users>>(
        [&](auto done) { call.node.cluster->find_user(credentials.user, std::move(done)); });
    if (!own_copy) throw unavailable("this node cannot read its users");
  }
  const SignInResult result = sign_in(own_copy ? *own_copy : call.broker().users(), credentials, admits_guest);
  if (result.is_remote_guest) throw not_authorised("User can only log in via localhost");
  call.user = result.user;
  if (call.user) co_return;
  log::peer_warning("HTTP login from {} failed", call.peer.address);
  throw Failure(Status::unauthorized, "not_authorized", "Not_Authorized");
}

void check_tags(const Call& call, Route::Tag needed) {
  const bool makes_policies = call.is_administrator() || call.user->has_tag("policymaker");
  if (!call.is_monitor() && !makes_policies && !call.user->has_tag("management"))
    throw not_authorised("Not management user");
  if (needed == Route::monitoring && !call.is_monitor()) throw not_authorised("Not monitor user");
  if (needed == Route::policymaker && !makes_policies) throw not_authorised("User not authorised to access object");
  if (needed == Route::administrator && !call.is_administrator()) throw not_authorised("Not administrator user");
}

}  // namespace

Task admit(Call& call, const Route& route) {
  if (call.node.options.tls_only && !call.peer.uses_tls && !route.path.starts_with("/health")) {
    throw Failure(Status::forbidden, "forbidden", "with --tls-only this is served over HTTPS alone; see --https-port");
  }
  if (route.needs == Route::anyone) co_return;
  if (route.method != Verb::get && is_from_another_site(call.request))
    throw Failure(Status::forbidden, "forbidden", "a page on another site may not change anything");
  co_await log_in(call);
  check_tags(call, route.needs);
}

}  // namespace leveret::http
