#pragma once

#include "server/http/routes.h"

namespace leveret::http {

// Sets the call's user. Throws a Failure unless the request may use the route.
[[nodiscard]] Task admit(Call& call, const Route& route);

}  // namespace leveret::http
