#pragma once

#include "server/broker/broker.h"
#include "server/options.h"

namespace leveret {

// Gives a blank broker its default virtual host and user, imports the definitions file if there is one, and logs what
// it did. Throws InvalidDefinitions, naming the file and the place, and then the broker is unchanged.
void load_definitions(Broker& broker, const Options& options);

}  // namespace leveret
