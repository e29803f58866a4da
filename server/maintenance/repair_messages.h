#pragma once

#include <string>
#include <vector>

#include "server/maintenance/repaired_topology.h"
#include "storage/store.h"

namespace leveret {

// Makes salvaged blobs, pages and journals fit each other and the topology, so that all that is left can be read. Syncs
// its changes, and adds to `faults` what each queue and exchange has lost.
void repair_messages(storage::Store& store, RepairedTopology& topology, std::vector<std::string>& faults);

}  // namespace leveret
