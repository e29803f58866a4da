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
// How many stuck letters a round tries at the head, and in total. The limits keep it from reading a long list in vain.
constexpr std::size_t most_stuck_at_head = 32;
constexpr std::size_t most_stuck_in_round = 4096;
constexpr std::size_t stuck_bytes_per_millisecond = 256U << 10U;

}  // namespace

HeldLetters::HeldLetters(Queue& source)
    : source_(source),
      scheduler_(source.host().paging().scheduler),
      letters_(source.host().paging(), source.host().usage(), source.id(), nullptr),
      interval_(shortest_interval) {}

// Each further letter brings a round forward, or takes two steps of one that is under way, so that a route which is
// only slow catches up with its letters.
void HeldLetters::hold(const MessagePtr& message, DeathReason reason) {
  const auto lane = static_cast<Lane>(lane::held_letters + static_cast<Lane>(reason));
  letters_.push(message, source_.stores(*message), never, lane);
  const bool is_counted_later = counting_ && (!counting_->last || counting_->last->lane >= lane);
  if (const auto route = source_.host().dead_letter_route(source_, *message); route && !is_counted_later)
    routes_.add(route->hash);
  if (counting_ || cursor_.last) {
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

bool HeldLetters::has_route_of(const Message& message) const {
  const auto route = source_.host().dead_letter_route(source_, message);
  return route && (route->is_same_for_all || !knows_routes() || routes_.contains(route->hash));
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
  for (Slice slice = scheduler_.start_timer_slice(); take_step();) {
    if (!slice.take_step()) return scheduler_.message_deadlines().arm(*this, scheduler_.now());
  }
}

bool HeldLetters::take_step() {
  if (counting_) {
    if (count_next()) return true;
    counting_.reset();
  } else {
    if (offer_next()) return true;
    end_round();
    if (counting_) return true;
  }
  scheduler_.message_deadlines().arm(*this,
                                     letters_.empty() ? never : std::max(scheduler_.now() + interval_, rests_until_));
  return false;
}

bool HeldLetters::count_next() {
  const std::optional<PeekedMessage> letter = counting_ ? next_letter(*counting_) : std::nullopt;
  const auto route = letter ? source_.host().dead_letter_route(source_, *letter->message) : std::nullopt;
  if (!route || route->is_same_for_all) return false;
  routes_.add(route->hash);
  return true;
}

// Reading stuck letters takes time, so a round rests in proportion to them.
void HeldLetters::end_round() {
  const Milliseconds rest = interval_ * static_cast<int>(passed_) / int{most_stuck_in_round} +
                            Milliseconds(std::exchange(stuck_bytes_, 0) / stuck_bytes_per_millisecond);
  rests_until_ = scheduler_.now() + std::min(rest, longest_interval);
  cursor_ = {};
  passed_ = 0;
  stuck_routes_ = {};
  if (letters_.empty()) interval_ = shortest_interval;
  if (knows_routes()) return;
  routes_ = {};
  counting_.emplace();
}

bool HeldLetters::offer_next() {
  const std::optional<PeekedMessage> letter = next_letter(cursor_);
  const auto route = letter ? source_.host().dead_letter_route(source_, *letter->message) : std::nullopt;
  if (!letter || !route) {
    end_sweep();
    return false;
  }

  // The target has changed, and the hashes with it.
  if (routes_.remembers_all() && !routes_.contains(route->hash)) routes_ = {};
  if (offer(*letter, route->hash)) return true;
  stuck_bytes_ += letter->message->image_size();
  if (route->is_same_for_all || (knows_routes() && routes_.remembers_all() && stuck_routes_.size() >= routes_.size())) {
    end_sweep();
    return false;
  }
  if (++passed_ == most_stuck_at_head && last_round_end_.last) {
    cursor_ = last_round_end_;
    stuck_routes_.swap(earlier_stuck_routes_);
  } else if (passed_ == most_stuck_in_round) {
    last_round_end_ = cursor_;
    stuck_routes_.swap(earlier_stuck_routes_);
    return false;
  }
  return true;
}

bool HeldLetters::offer(const PeekedMessage& letter, std::size_t route) {
  if (stuck_routes_.contains(route)) return false;
  const auto reason = static_cast<DeathReason>(letter.id.lane - lane::held_letters);
  if (!source_.host().offer_dead_letter(source_, *letter.message, reason)) {
    if (stuck_routes_.size() < HeldRoutes::most_remembered) stuck_routes_.insert(route);
    return false;
  }
  letters_.remove(letter.id);
  routes_.remove(route);
  interval_ = shortest_interval;
  has_moved_ = true;
  source_.note_room();
  return true;
}

void HeldLetters::end_sweep() {
  if (!std::exchange(has_moved_, false)) interval_ = std::min(2 * interval_, longest_interval);
  last_round_end_ = {};
  earlier_stuck_routes_ = {};
}

}  // namespace leveret
