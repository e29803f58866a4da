#pragma once

// Kept for exchange types that include this path.
#include "server/topology/binding.h"
