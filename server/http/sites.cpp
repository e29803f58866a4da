#include "server/http/sites.h"

#include <boost/algorithm/string.hpp>
#include <boost/url/authority_view.hpp>

namespace leveret::http {
namespace {

// Guards against DNS rebinding: another site can point its name at loopback, and knows guest's password. Its reads
// carry no Origin, so only the Host header shows them.
bool is_for_a_named_site(const Call::Request& request) {
  if (request[Header::host].empty()) return false;
  const auto site = boost::urls::parse_authority(request[Header::host]);
  return !site || (site->host_type() == boost::urls::host_type::name && !boost::iequals(site->host(), "localhost"));
}

bool is_from_allowed_site(const Call& call) {
  const std::string_view origin = call.request[Header::origin];
  return !origin.empty() && std::ranges::any_of(call.node.options.cors_origins, [&](const std::string& allowed) {
    return allowed == "*" || boost::iequals(allowed, origin);
  });
}

}  // namespace

// A browser may add a remembered login to a request that another site's page makes. But its Sec-Fetch-Site and Origin
// headers say where the request came from, and a page cannot forge them.
bool is_from_another_site(const Call::Request& request) {
  if (const std::string_view site = request["Sec-Fetch-Site"]; !site.empty())
    return site != "same-origin" && site != "none";
  const std::string_view origin = request[Header::origin];
  return !origin.empty() && !boost::iends_with(origin, "://" + std::string(request[Header::host]));
}

bool admits_guest(const Call& call) {
  return call.node.options.allows_remote_guest || (call.peer.admits_guest && !is_for_a_named_site(call.request));
}

void require_allowed_site(const Call& call) {
  if (!is_from_another_site(call.request) || is_from_allowed_site(call)) return;
  throw Failure(
      Status::forbidden, "forbidden",
      fmt::format("--cors-origin does not name the site '{}'", std::string_view(call.request[Header::origin])));
}

// Credentials are not allowed, so a page cannot read with a login that the browser remembers.
void share_with_allowed_site(Call& call) {
  call.response.set(Header::vary, "Origin");
  if (is_from_allowed_site(call)) call.response.set(Header::access_control_allow_origin, call.request[Header::origin]);
}

}  // namespace leveret::http
