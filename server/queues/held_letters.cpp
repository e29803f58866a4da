#include "server/queues/held_letters.h"

#include <algorithm>
#include <utility>

#include "server/base/log.h"
#include "server/queues/lanes.h"
#include "server/queues/queue.h"

namespace leveret {
namespace {

// The interval between rounds is shortest once a letter has moved, and doubles with each sweep that moves none.
constexpr Milliseconds shortest_interval{10};
constexpr Milliseconds longest_interval{1000};
// How many stuck letters a round skips at the head, and in total. The limits keep it from reading a long list in vain.
constexpr std::size_t most_skipped_at_head = 32;
constexpr std::size_t most_skipped_in_round = 4096;
// Rests keep the reading of stuck letters under this rate, however large they are.
constexpr std::size_t skipped_bytes_per_millisecond = 256U << 10U;

DeathReason reason_of(const PeekedMessage& letter) {
  return static_cast<DeathReason>(letter.id.lane - lane::held_letters);
}

}  // namespace

HeldLetters::HeldLetters(Queue& source)
    : source_(source),
      scheduler_(source.host().paging().scheduler),
      letters_(source.host().paging(), source.host().usage(), source.id(), nullptr),
      interval_(shortest_interval) {}

void HeldLetters::hold(const MessagePtr& message, DeathReason reason) {
  update_basis();
  const auto lane = static_cast<Lane>(lane::held_letters + static_cast<Lane>(reason));
  letters_.push(message, source_.stores(*message), never, lane);
  // A recount reads the lanes from the highest down, so it will find this letter unless it has left its lane.
  const bool is_counted_later = recount_ && (!recount_->last || recount_->last->lane >= lane);
  if (basis_ && !is_counted_later) routes_.add(route_hash(*message, reason, *basis_));
  if (recount_ || round_.cursor.last) {
    // Two letters are handled for each that is added, so that a round catches up with a busy publisher.
    if (take_step()) std::ignore = take_step();
  } else if (due() == never) {
    log::peer_warning("no queue takes dead letters from '{}', which holds them until one does", source_.name());
    scheduler_.message_deadlines().arm(*this, scheduler_.now() + shortest_interval);
  } else if (const TimePoint soon = std::max(scheduler_.now(), rests_until_); soon < due()) {
    scheduler_.message_deadlines().arm(*this, soon);
  }
}

void HeldLetters::restore(storage::Id page_id, const storage::PageState& state) {
  letters_.restore(page_id, state);
  scheduler_.message_deadlines().arm(*this, scheduler_.now());
}

bool HeldLetters::has_route_of(const Message& message, DeathReason reason) const {
  const std::optional<RouteBasis> basis = source_.host().dead_letter_basis(source_);
  return basis && (basis != basis_ || !knows_routes() || routes_.contains(route_hash(message, reason, *basis)));
}

void HeldLetters::update_basis() {
  const std::optional<RouteBasis> basis = source_.host().dead_letter_basis(source_);
  if (std::exchange(basis_, basis) == basis) return;
  routes_ = {};
  recount_.reset();
  round_ = last_round_ = {};
  skipped_letters_ = 0;
}

std::optional<PeekedMessage> HeldLetters::next_letter(PeekCursor& cursor) {
  std::optional<PeekedMessage> letter;
  letters_.peek(cursor, [&](PeekedMessage next) {
    letter = std::move(next);
    return false;
  });
  return letter;
}

void HeldLetters::on_due(TimePoint) {
  update_basis();
  for (Slice slice = scheduler_.start_timer_slice(); take_step();) {
    if (!slice.take_step()) return scheduler_.message_deadlines().arm(*this, scheduler_.now());
  }
}

bool HeldLetters::take_step() {
  if (recount_) {
    if (count_next()) return true;
    recount_.reset();
  } else {
    if (offer_next()) return true;
    end_round();
    if (recount_) return true;
  }
  scheduler_.message_deadlines().arm(*this,
                                     letters_.empty() ? never : std::max(scheduler_.now() + interval_, rests_until_));
  return false;
}

bool HeldLetters::count_next() {
  if (!basis_ || !recount_) return false;
  const RouteBasis basis = *basis_;
  const std::optional<PeekedMessage> letter = next_letter(*recount_);
  if (letter) routes_.add(route_hash(*letter->message, reason_of(*letter), basis));
  return letter.has_value();
}

bool HeldLetters::offer_next() {
  const std::optional<PeekedMessage> letter = basis_ ? next_letter(round_.cursor) : std::nullopt;
  if (!basis_ || !letter) {
    end_sweep();
    return false;
  }
  if (offer(*letter, route_hash(*letter->message, reason_of(*letter), *basis_))) return true;
  skipped_bytes_ += letter->message->image_size();
  if (is_every_route_stuck()) {
    end_sweep();
    return false;
  }
  if (++skipped_letters_ == most_skipped_at_head && last_round_.cursor.last) {
    round_ = std::exchange(last_round_, {});
  } else if (skipped_letters_ == most_skipped_in_round) {
    last_round_ = std::exchange(round_, {});
    return false;
  }
  return true;
}

bool HeldLetters::offer(const PeekedMessage& letter, RouteHash route) {
  if (round_.stuck_routes.contains(route)) return false;
  const OfferResult result = source_.host().offer_dead_letter(source_, *letter.message, reason_of(letter));
  if (result == OfferResult::route_stuck && round_.stuck_routes.size() < HeldRoutes::most_remembered)
    round_.stuck_routes.insert(route);
  if (result != OfferResult::taken) return false;
  letters_.remove(letter.id);
  routes_.remove(route);
  interval_ = shortest_interval;
  has_moved_ = true;
  source_.note_room();
  return true;
}

bool HeldLetters::is_every_route_stuck() const {
  return knows_routes() && routes_.remembers_all() && round_.stuck_routes.size() >= routes_.size();
}

// Reading stuck letters takes time, so a round rests in proportion to them: for a whole interval if it skipped as many
// as it may, and longer if they were large.
void HeldLetters::end_round() {
  const Milliseconds rest = interval_ * static_cast<int>(skipped_letters_) / int{most_skipped_in_round} +
                            Milliseconds(skipped_bytes_ / skipped_bytes_per_millisecond);
  rests_until_ = scheduler_.now() + std::min(rest, longest_interval);
  round_ = {};
  skipped_letters_ = skipped_bytes_ = 0;
  if (letters_.empty()) interval_ = shortest_interval;
  if (knows_routes()) return;
  routes_ = {};
  recount_.emplace();
}

void HeldLetters::end_sweep() {
  if (!std::exchange(has_moved_, false)) interval_ = std::min(2 * interval_, longest_interval);
  last_round_ = {};
}

}  // namespace leveret
