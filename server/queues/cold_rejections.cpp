#include "server/queues/cold_rejections.h"

#include <algorithm>
#include <numeric>
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"
#include "server/queues/queue.h"

namespace leveret {

bool ColdRejections::advance(Slice& slice) {
  while (!waiting_.empty() && slice.take_step()) {
    if (batch_.empty()) start_batch();
    if (unread_.empty()) {
      queue_.finish_rejection(waiting_.front(), std::move(batch_.front()));
      waiting_.pop_front();
      batch_.pop_front();
      queue_.host().services().followups.route_dead_letters();
    } else {
      batch_[unread_.back()] = queue_.backlog().message(waiting_[unread_.back()]);
      unread_.pop_back();
    }
  }
  return waiting_.empty();
}

void ColdRejections::start_batch() {
  constexpr std::size_t likely_envelope_bytes = 256;
  const std::size_t budget = queue_.host().services().limits.resident_queue_bytes / 2;
  std::size_t size = 0;
  for (std::size_t bytes = 0; size < waiting_.size() && bytes <= budget; ++size)
    bytes += likely_envelope_bytes + waiting_[size].body_bytes;

  batch_.resize(size);
  unread_.resize(size);
  std::iota(unread_.begin(), unread_.end(), 0);
  std::ranges::sort(unread_, {}, [this](std::uint32_t position) { return waiting_[position].page; });
}

}  // namespace leveret
