#pragma once

#include "server/http/exposition.h"
#include "server/http/totals.h"

// The metrics that each virtual host, queue or exchange has.
namespace leveret::http {

// Writes their sums. `counts` are those of all queues.
[[nodiscard]] Task write_object_totals(Call& call, Exposition& out, const QueueCounts& counts);
[[nodiscard]] Task write_each_object(Call& call, Exposition& out);

}  // namespace leveret::http
