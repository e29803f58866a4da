#pragma once

#include "server/http/call.h"

// What a browser's request says about the page that made it.
namespace leveret::http {

[[nodiscard]] bool is_from_another_site(const Call::Request& request);
// Whether the user named guest may sign in with this request.
[[nodiscard]] bool admits_guest(const Call& call);
// Fails if a page on another site made the request, unless --cors-origin names that site.
void require_allowed_site(const Call& call);
// Lets the page that made the request read the response, if --cors-origin names its site.
void share_with_allowed_site(Call& call);

}  // namespace leveret::http
