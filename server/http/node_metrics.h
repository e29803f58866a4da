#pragma once

#include "server/http/exposition.h"

namespace leveret::http {

// Writes the metrics that a node has whether or not it runs a broker: those of its process and of its cluster.
void write_node_metrics(const Call& call, Exposition& out);

}  // namespace leveret::http
