#pragma once

// Kept for exchange types that include this path.
#include "server/paging/message_map.h"
