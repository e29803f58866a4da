#pragma once

#include "tests/simulation/world.h"

namespace leveret::simulation {

// Runs a cluster under load and faults, and then without faults until it is whole again. The result is in `world`.
void simulate(World& world);

}  // namespace leveret::simulation
