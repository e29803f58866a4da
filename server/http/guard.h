#pragma once

#include "server/http/routes.h"

namespace leveret::http {

// Returns whether the user has any tag that lets it use the API.
[[nodiscard]] bool may_use_api(const User& user);

// Sets the call's user. Throws a Failure unless the request may use the route.
[[nodiscard]] Task admit(Call& call, const Route& route);

}  // namespace leveret::http
