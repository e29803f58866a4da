#pragma once

#include "server/http/routes.h"

namespace leveret::http {

// Runs the route's handler, with the waits that come before it and those that must come before its answer.
[[nodiscard]] Task dispatch(Call& call, const Route& route);

}  // namespace leveret::http
