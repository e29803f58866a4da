#pragma once

#include "server/net/listener.h"

namespace leveret {

// Answers one HTTP request on `socket`. GET /health gets 200 from a broker whose event loop is running.
void serve_health(Socket socket);

}  // namespace leveret
