#pragma once

#include "tools/leveretctl/moving/migration_plan.h"

namespace leveret::ctl {

// Copies the values of the cache's keys, but replaces none. A failure becomes the cache's `problem`.
void migrate_values(const Migration& migration, MigratedCache& cache);

}  // namespace leveret::ctl
