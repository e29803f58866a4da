#pragma once

#include <stdexcept>

#include "server/broker/broker.h"
#include "server/definitions/document.h"

namespace leveret {

// what() names the place of the fault, and never holds a password or hash.
class InvalidDefinitions : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Adds what the broker lacks, and replaces users, permissions and policies. It removes nothing. All of it is checked
// first, so the broker is unchanged if this throws InvalidDefinitions; otherwise all of it is in the open commit.
void import_definitions(Broker& broker, const DefinitionsDocument& document);

}  // namespace leveret
