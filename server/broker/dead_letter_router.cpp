#include "server/broker/dead_letter_router.h"

#include "server/base/log.h"
#include "server/broker/trace.h"
#include "server/broker/virtual_host.h"

namespace leveret {

// Most operations have one dead letter at most, so the clock is started only at the second.
void DeadLetterRouter::route_added() {
  std::optional<Slice> time;
  for (std::size_t routed = 0; !added_.empty(); routing_.clear()) {
    routing_.swap(added_);
    for (const DeadLetter& dead : routing_) {
      if (++routed == 2) time = scheduler_.start_slice();
      route_or_postpone(dead, !time || !time->is_out_of_time());
    }
  }
}

// A letter must not overtake its queue's pending letters, so it joins them. If there is time, two are routed for each
// letter that joins, so that the list drains.
void DeadLetterRouter::route_or_postpone(const DeadLetter& dead, bool has_time) {
  Queue& source = *dead.source;
  if (source.is_deleted() || (has_time && source.pending_count() == 0)) return route(source, dead.message, dead.reason);

  PendingLetters& pending = source.pending_letters();
  pending.add(dead.message, dead.reason);
  if (source.stores(*dead.message)) ++durable_moves_;
  for (int left = has_time ? 2 : 0; left > 0; --left) pending.route_first();
}

void DeadLetterRouter::route(Queue& source, const MessagePtr& message, DeathReason reason) {
  if (source.holds_letter_routed_like(*message, reason) && source.hold_dead_letter(message, reason)) [[unlikely]] {
    if (source.stores(*message)) ++durable_moves_;
    return;
  }
  const PublishResult result = offer(source, *message, reason, true);
  const bool is_held = !result.is_taken() && source.hold_dead_letter(message, reason);
  if (is_held ? source.stores(*message) : result.needs_sync) ++durable_moves_;
  if (is_held) return;
  if (!result.is_taken() && source.host().is_tracing())
    trace::drop(source, *message, DropReason::dead_letter_not_taken);
  if (result.multiplies) {
    log::peer_warning(
        "a dead letter from '{}' would multiply in a cycle, and is kept from the queues that loop; {} "
        "dropped since the start",
        source.name(), source.count_loss(DropReason::dead_letter_not_taken));
  } else if (!result.is_taken()) {
    log::peer_warning("no queue took a dead letter from '{}'; {} dropped since the start", source.name(),
                      source.count_loss(DropReason::dead_letter_not_taken));
  }
}

PublishResult DeadLetterRouter::offer(Queue& source, const Message& message, DeathReason reason, bool is_first_offer) {
  const auto route = [&] { return publish(source, message, reason, is_first_offer); };
  return source.host().is_tracing() ? trace::dead_letter(source, message, reason, is_first_offer, route) : route();
}

// A letter that may be offered again goes to all of its queues or to none. Otherwise the queues with room would get a
// copy each time. That includes a letter which was held before a policy changed the strategy.
PublishResult DeadLetterRouter::publish(Queue& source, const Message& message, DeathReason reason,
                                        bool is_first_offer) {
  const QueueSettings& settings = source.settings();
  if (!settings.dead_letter) return {};
  VirtualHost& host = host_of(source);
  Exchange* exchange = host.find_exchange(settings.dead_letter->exchange);
  if (exchange == nullptr || exchange->is_being_removed()) return {};
  const MessagePtr letter = writer_.rewrite(message, {source.name(), reason, scheduler_.now()}, *settings.dead_letter);
  if (!is_first_offer) return host.router().retry(*exchange, letter);
  if (!settings.holds_dead_letters) return host.router().publish(*exchange, letter);
  return host.router().publish_to_all_or_none(*exchange, letter, &Queue::refuses_dead_letter);
}

std::optional<RouteBasis> DeadLetterRouter::basis_of(const Queue& source) {
  const std::optional<DeadLetterTarget>& target = source.settings().dead_letter;
  if (!target) return std::nullopt;
  const Exchange* exchange = host_of(source).find_exchange(target->exchange);
  if (exchange == nullptr) return std::nullopt;
  RouteBasis basis;
  exchange->for_each_reachable([&basis](const Exchange& each) {
    basis.has_keys |= each.type().basis() != ExchangeType::Basis::nothing;
    basis.has_headers |= each.type().routes_by_headers();
    return true;
  });
  basis.has_keys &= !target->routing_key;
  return basis;
}

}  // namespace leveret
