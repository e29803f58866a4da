#include "server/queues/held_letters.h"

#include <algorithm>

#include "server/base/log.h"
#include "server/queues/lanes.h"
#include "server/queues/queue.h"

namespace leveret {
namespace {

// A round that moves any letter is soon followed by another. Each that moves none doubles the interval.
constexpr Milliseconds shortest_interval{10};
constexpr Milliseconds longest_interval{1000};
// How many stuck letters a round tries at the head, and in total. The limits keep it from reading a long list in vain.
constexpr std::size_t most_stuck_at_head = 32;
constexpr std::size_t most_stuck_in_round = 4096;

}  // namespace

HeldLetters::HeldLetters(Queue& source)
    : source_(source),
      scheduler_(source.host().paging().scheduler),
      letters_(source.host().paging(), source.host().usage(), source.id(), nullptr),
      interval_(shortest_interval) {}

// Each further letter brings a round forward, so that a route which is only slow keeps up with its letters.
void HeldLetters::hold(const MessagePtr& message, DeathReason reason) {
  const auto lane = static_cast<Lane>(lane::held_letters + static_cast<Lane>(reason));
  letters_.push(message, source_.stores(*message), never, lane);
  const bool is_counted_later = counting_ && (!counting_->last || counting_->last->lane >= lane);
  if (const auto route = source_.host().dead_letter_route(source_, *message); route && !is_counted_later)
    routes_.add(route->hash);
  if (due() == never) {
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

bool HeldLetters::count_routes(Slice& slice) {
  if (!counting_) {
    if (knows_routes() || cursor_.last) return true;
    routes_ = {};
    counting_.emplace();
  }
  while (slice.take_step()) {
    const std::optional<PeekedMessage> letter = next_letter(*counting_);
    const auto route = letter ? source_.host().dead_letter_route(source_, *letter->message) : std::nullopt;
    if (!route || route->is_same_for_all) {
      counting_.reset();
      return true;
    }
    routes_.add(route->hash);
  }
  return false;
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
  Slice slice = scheduler_.start_timer_slice();
  if (!count_routes(slice)) return scheduler_.message_deadlines().arm(*this, scheduler_.now());
  while (take_step()) {
    if (!slice.take_step()) return scheduler_.message_deadlines().arm(*this, scheduler_.now());
  }
  // Passing stuck letters takes time, so the longest round is followed by the longest rest.
  rests_until_ = scheduler_.now() + longest_interval * static_cast<int>(passed_) / int{most_stuck_in_round};
  const TimePoint next = std::max(scheduler_.now() + interval_, rests_until_);
  interval_ = std::min(2 * interval_, longest_interval);
  cursor_ = {};
  passed_ = 0;
  stuck_routes_ = {};
  if (!letters_.empty()) return scheduler_.message_deadlines().arm(*this, next);
  routes_ = {};
  interval_ = shortest_interval;
}

bool HeldLetters::take_step() {
  const std::optional<PeekedMessage> letter = next_letter(cursor_);
  const auto route = letter ? source_.host().dead_letter_route(source_, *letter->message) : std::nullopt;
  if (!letter || !route) {
    forget_last_round();
    return false;
  }

  // The target has changed, and the hashes with it.
  if (routes_.remembers_all() && !routes_.contains(route->hash)) routes_ = {};
  if (offer(*letter, route->hash)) return true;
  if (route->is_same_for_all || (knows_routes() && routes_.remembers_all() && stuck_routes_.size() >= routes_.size())) {
    forget_last_round();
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
  source_.note_room();
  return true;
}

void HeldLetters::forget_last_round() {
  last_round_end_ = {};
  earlier_stuck_routes_ = {};
}

}  // namespace leveret
