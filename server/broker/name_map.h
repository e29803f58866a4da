#pragma once

// Kept for exchange types that include this path.
#include "server/base/name_map.h"
