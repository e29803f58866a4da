#include "server/queues/pending_letters.h"

#include "server/queues/lanes.h"
#include "server/queues/queue.h"

namespace leveret {

PendingLetters::PendingLetters(Queue& source)
    : source_(source),
      scheduler_(source.host().paging().scheduler),
      letters_(source.host().paging(), source.host().usage(), source.id(), nullptr) {}

void PendingLetters::add(const MessagePtr& message, DeathReason reason) {
  letters_.push(message, source_.stores(*message), never, lane::pending_letters + static_cast<Lane>(reason));
  if (due() == never) scheduler_.message_deadlines().arm(*this, scheduler_.now());
}

void PendingLetters::restore(storage::Id page_id, const storage::PageState& state) {
  letters_.restore(page_id, state);
  scheduler_.message_deadlines().arm(*this, scheduler_.now());
}

void PendingLetters::route_first() {
  const Delivery letter = letters_.take_first();
  const auto reason = static_cast<DeathReason>(letter.handle.page->lane - lane::pending_letters);
  letters_.settle(letter.handle);
  source_.host().route_dead_letter(source_, letter.message, reason);
}

bool PendingLetters::route_all(Slice& slice) {
  while (!letters_.empty() && slice.take_step()) route_first();
  return letters_.empty();
}

void PendingLetters::on_due(TimePoint) {
  Slice slice = scheduler_.start_timer_slice();
  if (!route_all(slice)) scheduler_.message_deadlines().arm(*this, scheduler_.now());
}

}  // namespace leveret
