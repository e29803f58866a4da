#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/maintenance/repaired_topology.h"

namespace leveret {

// Makes each salvaged message log whole again, from the records that are left. They keep their offsets. A stream whose
// queue is lost goes to the lost and found, and a history whose exchange is lost is dropped.
void repair_logs(storage::Store& store, RepairedTopology& topology, const std::function<bool(storage::Id)>& has_blob,
                 std::vector<std::string>& faults);

}  // namespace leveret
