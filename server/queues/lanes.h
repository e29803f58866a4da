#pragma once

#include "storage/page_format.h"

// A queue's stored pages that are not its backlog's have lanes above the 256 priorities.
namespace leveret::lane {

// `held_letters` and `pending_letters` each start a range of four lanes, one for each DeathReason.
inline constexpr storage::Lane held_letters = 256;
inline constexpr storage::Lane pending_letters = 260;
inline constexpr storage::Lane awaiting_room = 264;

}  // namespace leveret::lane
