#pragma once

#include <vector>

#include "tools/leveretctl/moving/migration_plan.h"

namespace leveret::ctl {

// Sets `left` to what each queue has ready on the source, and `problem` if it has consumers. Takes nothing.
void count_queues(const Migration& migration, std::vector<MigratedQueue>& queues);
// Moves every queue's messages, and copies every stream's. A queue that fails gets a `problem`, and the rest go on.
void migrate_queues(const Migration& migration, std::vector<MigratedQueue>& queues);

}  // namespace leveret::ctl
