#pragma once

#include "server/config/options.h"

namespace leveret {

// Checks what a start would, except that it opens no port, takes no lock and writes nothing, so it works beside a
// running broker. Throws, with one line for the operator, at the first fault.
void check_config(const Options& options);

}  // namespace leveret
