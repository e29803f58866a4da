#include "server/queues/held_letters.h"

#include <algorithm>

#include "server/base/log.h"
#include "server/queues/lanes.h"
#include "server/queues/queue.h"

namespace leveret {
namespace {

// Later letters wait behind these, so a round that moves any is soon followed by another. Each that moves none doubles
// the interval.
constexpr Milliseconds shortest_interval{10};
constexpr Milliseconds longest_interval{1000};
// How many stuck letters a round tries at the head, and in total. The limits keep it from reading a long list in vain.
constexpr std::size_t most_stuck_at_head = 32;
constexpr std::size_t most_stuck_in_round = 4096;
constexpr std::size_t most_routes_remembered = 65536;

}  // namespace

HeldLetters::HeldLetters(Queue& source)
    : source_(source),
      scheduler_(source.host().paging().scheduler),
      letters_(source.host().paging(), source.host().usage(), source.id(), nullptr),
      interval_(longest_interval) {}

void HeldLetters::hold(const MessagePtr& message, DeathReason reason) {
  letters_.push(message, source_.stores(*message), never, lane::held_letters + static_cast<Lane>(reason));
  const auto route = source_.host().dead_letter_route(source_, *message);
  if (routes_ && routes_->size() < most_routes_remembered) {
    if (route) {
      routes_->insert(route->hash);
    } else {
      routes_.reset();
    }
  }
  if (due() != never) return;
  log::peer_warning("no queue takes dead letters from '{}', which holds them until one does", source_.name());
  scheduler_.message_deadlines().arm(*this, scheduler_.now() + interval_);
}

void HeldLetters::restore(storage::Id page_id, const storage::PageState& state) {
  letters_.restore(page_id, state);
  routes_.reset();
  scheduler_.message_deadlines().arm(*this, scheduler_.now());
}

bool HeldLetters::has_route_of(const Message& message) const {
  const auto route = source_.host().dead_letter_route(source_, message);
  return route && (route->is_same_for_all || !routes_ || routes_->contains(route->hash));
}

void HeldLetters::on_due(TimePoint) {
  Slice slice = scheduler_.start_timer_slice();
  while (take_step()) {
    if (!slice.take_step()) return scheduler_.message_deadlines().arm(*this, scheduler_.now());
  }
  // Passing stuck letters takes time, and so puts off the next round.
  interval_ = std::min(2 * interval_ + Milliseconds(passed_ / 4), longest_interval);
  cursor_ = {};
  passed_ = 0;
  stuck_routes_ = {};
  if (!letters_.empty()) scheduler_.message_deadlines().arm(*this, scheduler_.now() + interval_);
}

bool HeldLetters::take_step() {
  std::optional<PeekedMessage> letter;
  letters_.peek(cursor_, [&](PeekedMessage next) {
    letter = std::move(next);
    return false;
  });
  const auto route = letter ? source_.host().dead_letter_route(source_, *letter->message) : std::nullopt;
  if (!letter) routes_ = stuck_routes_;
  if (!letter || !route) {
    last_round_end_ = {};
    earlier_stuck_routes_ = {};
    return false;
  }

  if (offer(*letter, route->hash)) return true;
  if (route->is_same_for_all) return false;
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
    if (stuck_routes_.size() < most_routes_remembered) stuck_routes_.insert(route);
    return false;
  }
  letters_.remove(letter.id);
  interval_ = shortest_interval / 2;
  source_.note_room();
  return true;
}

}  // namespace leveret
