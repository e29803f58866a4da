#pragma once

#include "server/config/options.h"

namespace leveret {

// Runs the broker until SIGTERM or SIGINT. Throws, with one line for the operator, if it cannot start; logs and
// ends the process if it cannot go on.
void run_server(const Options& options);

}  // namespace leveret
