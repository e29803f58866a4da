#pragma once

// Kept for exchange types that include this path.
#include "server/message/annotations.h"
