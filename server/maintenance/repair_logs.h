#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/maintenance/repaired_topology.h"

namespace leveret {

// The size of each blob that is whole.
using BlobSizes = std::map<storage::Id, std::size_t>;

// Makes each salvaged message log whole again, from the records that are left. They keep their offsets. A stream whose
// queue is lost goes to the lost and found, and a history whose exchange is lost is dropped.
void repair_logs(storage::Store& store, RepairedTopology& topology, const BlobSizes& blobs,
                 std::vector<std::string>& faults);

}  // namespace leveret
