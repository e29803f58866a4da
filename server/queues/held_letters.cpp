#include "server/queues/held_letters.h"

#include <vector>

#include "server/broker/log.h"
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"
#include "server/queues/lanes.h"
#include "server/queues/queue.h"

namespace leveret {
namespace {

constexpr Milliseconds held_retry_interval{1000};
// How many letters that still cannot go a round tries at the head, and in all. It never reads a long backlog in vain.
constexpr std::size_t most_stuck_at_head = 32;
constexpr std::size_t most_stuck_in_round = 4096;

}  // namespace

HeldLetters::HeldLetters(Queue& source)
    : source_(source), services_(source.host().services()), letters_(services_, source.id(), nullptr) {}

void HeldLetters::hold(const MessagePtr& message, DeathReason reason) {
  letters_.push(message, source_.stores(*message), never, lane::held_letters + static_cast<Lane>(reason));
  if (due() != never) return;
  log::peer_warning("no queue takes dead letters from '{}', which holds them until one does", source_.name());
  services_.message_deadlines.arm(*this, services_.now + held_retry_interval);
}

void HeldLetters::restore(storage::Id page_id, const storage::PageState& state) {
  letters_.restore(page_id, state);
  services_.message_deadlines.arm(*this, services_.now);
}

void HeldLetters::on_due(TimePoint) {
  Slice slice = services_.start_slice(services_.limits.work_per_slice / 4);
  while (take_step()) {
    if (!slice.take_step()) return services_.message_deadlines.arm(*this, services_.now);
  }
  cursor_ = {};
  stuck_ = 0;
  if (!letters_.empty()) services_.message_deadlines.arm(*this, services_.now + held_retry_interval);
}

bool HeldLetters::take_step() {
  std::optional<Glimpse> letter;
  letters_.peek(cursor_, [&](Glimpse next) {
    letter = std::move(next);
    return false;
  });
  if (!letter) {
    last_round_end_ = {};
    return false;
  }

  const auto reason = static_cast<DeathReason>(letter->id.lane - lane::held_letters);
  if (services_.followups.forward(source_, *letter->message, reason).is_taken()) {
    letters_.remove(letter->id);
    source_.note_room();
  } else if (++stuck_ == most_stuck_at_head && last_round_end_.last) {
    cursor_ = last_round_end_;
  } else if (stuck_ == most_stuck_in_round) {
    last_round_end_ = cursor_;
    return false;
  }
  return true;
}

}  // namespace leveret
