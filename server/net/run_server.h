#pragma once

#include "server/config/options.h"

namespace leveret {

// Serves from the data directory until SIGTERM or SIGINT, and reloads on SIGHUP. Throws if it cannot start.
void run_server(const Options& options);

}  // namespace leveret
