#include "server/queues/pending_letters.h"

#include "server/broker/services.h"
#include "server/broker/virtual_host.h"
#include "server/queues/lanes.h"
#include "server/queues/queue.h"

namespace leveret {

PendingLetters::PendingLetters(Queue& source)
    : source_(source), services_(source.host().services()), letters_(services_, source.id(), nullptr) {}

void PendingLetters::add(const MessagePtr& message, DeathReason reason) {
  letters_.push(message, source_.stores(*message), never, lane::pending_letters + static_cast<Lane>(reason));
  if (due() == never) services_.message_deadlines.arm(*this, services_.now);
}

void PendingLetters::restore(storage::Id page_id, const storage::PageState& state) {
  letters_.restore(page_id, state);
  services_.message_deadlines.arm(*this, services_.now);
}

bool PendingLetters::route_first() {
  const Delivery letter = letters_.take_first();
  const auto reason = static_cast<DeathReason>(letter.receipt.page->lane - lane::pending_letters);
  letters_.settle(letter.receipt);
  return services_.followups.route_now(source_, letter.message, reason);
}

bool PendingLetters::route_all(Slice& slice) {
  while (!letters_.empty() && slice.take_step()) route_first();
  return letters_.empty();
}

void PendingLetters::on_due(TimePoint) {
  Slice slice = services_.start_slice(services_.limits.work_per_slice / 4);
  if (!route_all(slice)) services_.message_deadlines.arm(*this, services_.now);
}

}  // namespace leveret
