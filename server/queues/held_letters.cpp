#include "server/queues/held_letters.h"

#include <boost/container_hash/hash.hpp>

#include "server/base/log.h"
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"
#include "server/message/annotations.h"
#include "server/queues/lanes.h"
#include "server/queues/queue.h"

namespace leveret {
namespace {

constexpr Milliseconds held_retry_interval{1000};
// How many letters that still cannot go a round tries at the head, and in all. It never reads a long backlog in vain.
constexpr std::size_t most_stuck_at_head = 32;
constexpr std::size_t most_stuck_in_round = 4096;
constexpr std::size_t most_routes_remembered = 65536;

bool has_one_route(const Exchange& exchange, const DeadLetterTarget& target) {
  return target.routing_key && exchange.edition() != KnownRoutes::no_edition;
}

// Letters for which this is equal go to the same queues.
std::size_t hash_of_route(const Message& message, const Exchange& exchange, const DeadLetterTarget& target) {
  std::size_t hash = target.routing_key ? 0 : boost::hash_value(exchange.route_key(message));
  const bool has_extra_keys = annotation::has(message, annotation::cc) || annotation::has(message, annotation::bcc);
  if (exchange.edition() == KnownRoutes::no_edition || (has_extra_keys && !target.routing_key)) {
    boost::hash_combine(hash, protocol::Properties::of(message.properties()).headers().bytes());
    boost::hash_combine(hash, message.annotations().bytes());
  }
  return hash;
}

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
  passed_ = 0;
  stuck_routes_ = {};
  if (!letters_.empty()) services_.message_deadlines.arm(*this, services_.now + held_retry_interval);
}

bool HeldLetters::take_step() {
  const std::optional<DeadLetterTarget>& target = source_.settings().dead_letter;
  const Exchange* exchange = target ? source_.host().find_exchange(target->exchange) : nullptr;
  std::optional<Glimpse> letter;
  if (exchange != nullptr) {
    letters_.peek(cursor_, [&](Glimpse next) {
      letter = std::move(next);
      return false;
    });
  }
  if (!letter || !target) {
    last_round_end_ = {};
    earlier_stuck_routes_ = {};
    return false;
  }

  if (offer(*letter, hash_of_route(*letter->message, *exchange, *target))) return true;
  if (has_one_route(*exchange, *target)) return false;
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

bool HeldLetters::offer(const Glimpse& letter, std::size_t route) {
  if (stuck_routes_.contains(route)) return false;
  const auto reason = static_cast<DeathReason>(letter.id.lane - lane::held_letters);
  if (!services_.followups.forward(source_, *letter.message, reason).is_taken()) {
    if (stuck_routes_.size() < most_routes_remembered) stuck_routes_.insert(route);
    return false;
  }
  letters_.remove(letter.id);
  source_.note_room();
  return true;
}

}  // namespace leveret
