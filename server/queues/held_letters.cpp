#include "server/queues/held_letters.h"

#include <vector>

#include "server/broker/log.h"
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"
#include "server/queues/queue.h"

namespace leveret {
namespace {

constexpr Milliseconds held_retry_interval{1000};
// A round stops at this many that still cannot go, so that it never reads a long backlog in vain.
constexpr std::size_t most_stuck_letters = 32;

}  // namespace

HeldLetters::HeldLetters(Queue& source)
    : source_(source), services_(source.host().services()), letters_(services_, source.id(), nullptr) {}

void HeldLetters::hold(const MessagePtr& message, DeathReason reason) {
  letters_.push(message, source_.stores(*message), never, first_lane + static_cast<Lane>(reason));
  if (due() != never) return;
  log::peer_warning("no queue takes dead letters from '{}', which holds them until one does", source_.name());
  services_.message_deadlines.arm(*this, services_.now + held_retry_interval);
}

void HeldLetters::restore(storage::Id page_id, const storage::PageState& state) {
  letters_.restore(page_id, state);
  services_.message_deadlines.arm(*this, services_.now);
}

void HeldLetters::on_due(TimePoint) {
  std::vector<Receipt> stuck;
  const std::uint64_t slice_end = services_.work_done + services_.limits.work_per_slice / 4;
  bool out_of_time = false;
  while (!letters_.empty() && stuck.size() < most_stuck_letters && !out_of_time) {
    const Delivery letter = letters_.take_first();
    const auto reason = static_cast<DeathReason>(letter.receipt.page->lane - first_lane);
    if (services_.followups.forward(source_, *letter.message, reason).is_taken()) {
      letters_.settle(letter.receipt);
      out_of_time = services_.work_done >= slice_end;
    } else {
      stuck.push_back(letter.receipt);
    }
  }
  for (const Receipt& receipt : stuck) letters_.put_back(receipt);
  if (!letters_.empty())
    services_.message_deadlines.arm(*this, services_.now + (out_of_time ? Milliseconds() : held_retry_interval));
}

}  // namespace leveret
