#pragma once

#include "server/config/options.h"

namespace leveret {

// Replaces a damaged database with one made of what can be read, keeps the old one in the data directory, and logs what
// was lost. It changes nothing if it finds no damage. Throws, with one line for the operator, if it cannot finish.
void repair(const Options& options);

}  // namespace leveret
