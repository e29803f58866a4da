#include "bench/perf/workload.h"

#include <fmt/core.h>
#include <stdexcept>

namespace leveret::perf {

void Workload::require_possible(bool is_amqp) const {
  if (counts_confirms() && unconfirmed == 0)
    throw std::runtime_error("this load counts confirms, so --unconfirmed cannot be 0");
  if (groups > 0 && (queues == 0 || queues % groups != 0))
    throw std::runtime_error("--subscribers must be a multiple of --groups");
  if (groups > 0 && keys < publishers) throw std::runtime_error("this load needs a key for each publisher");
  const bool needs_queues = !consumes || prefetch > 0 || delay_ms > 0 || quorum || conflating > 0 || history > 0;
  if (needs_queues && !is_amqp) throw std::runtime_error(fmt::format("{} needs an AMQP broker", name));
}

}  // namespace leveret::perf
