#include "server/queues/cold_rejections.h"

#include <algorithm>

#include "server/queues/queue.h"

namespace leveret {

bool ColdRejections::advance(Slice& slice) {
  while (!waiting_.empty() && slice.take_step()) {
    if (batch_.empty()) start_batch();
    if (unread_.empty()) {
      queue_.finish_rejection(waiting_.front(), std::move(batch_.front()));
      waiting_.pop_front();
      batch_.pop_front();
      queue_.host().route_dead_letters();
    } else {
      const std::size_t position = unread_.back().second;
      batch_[position] = queue_.backlog().message(waiting_[position]);
      unread_.pop_back();
    }
  }
  return waiting_.empty();
}

void ColdRejections::start_batch() {
  constexpr std::size_t likely_envelope_bytes = 256;
  const std::size_t budget = queue_.host().paging().limits.resident_queue_bytes / 2;
  std::size_t bytes = 0;
  for (auto next = waiting_.begin(); next != waiting_.end() && bytes <= budget; ++next) {
    bytes += likely_envelope_bytes + next->body_bytes;
    unread_.emplace_back(next->page, unread_.size());
  }
  batch_.resize(unread_.size());
  std::ranges::sort(unread_, {}, &std::pair<const Page*, std::size_t>::first);
}

}  // namespace leveret
