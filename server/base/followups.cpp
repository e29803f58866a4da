#include "server/base/followups.h"

#include "server/base/log.h"
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"

namespace leveret {

bool Followups::run_all() {
  time_.reset();
  bool needs_sync = route_dead_letters();
  for (steps_ = 0; !empty(); ++steps_) {
    if (!exchanges_.empty()) {
      take_first(exchanges_).catch_up();
    } else if (!queues_.empty()) {
      take_first(queues_).catch_up();
    } else {
      take_first(others_).follow_up();
    }
    needs_sync |= route_dead_letters();
  }
  return needs_sync;
}

bool Followups::is_out_of_time() {
  if (!time_) time_ = services_.start_slice();
  return time_->is_out_of_time();
}

// Most operations have one dead letter at most, so the clock is started only at the second.
bool Followups::route_dead_letters() {
  bool needs_sync = false;
  std::optional<Slice> time;
  for (std::size_t routed = 0; !dead_letters_.empty(); routing_.clear()) {
    routing_.swap(dead_letters_);
    for (const DeadLetter& dead : routing_) {
      if (++routed == 2) time = services_.start_slice();
      needs_sync |= route(dead, !time || !time->is_out_of_time());
    }
  }
  return needs_sync;
}

// A letter does not overtake those of its queue that are pending. It has two of them routed, so that they run out.
bool Followups::route(const DeadLetter& dead, bool has_time) {
  Queue& source = *dead.source;
  if (source.is_deleted() || (has_time && source.pending_count() == 0))
    return route_now(source, dead.message, dead.reason);

  PendingLetters& pending = source.pending_letters();
  pending.add(dead.message, dead.reason);
  bool needs_sync = source.stores(*dead.message);
  for (int left = has_time ? 2 : 0; left > 0; --left) needs_sync |= pending.route_first();
  return needs_sync;
}

bool Followups::route_now(Queue& source, const MessagePtr& message, DeathReason reason) {
  const PublishResult result = forward(source, *message, reason);
  if (!result.is_taken() && source.hold_dead_letter(message, reason)) return source.stores(*message);
  if (result.multiplies) {
    log::peer_warning(
        "a dead letter from '{}' would multiply in a cycle, and is kept from the queues that loop; {} "
        "dropped since the start",
        source.name(), ++dropped_);
  } else if (!result.is_taken()) {
    log::peer_warning("no queue took a dead letter from '{}'; {} dropped since the start", source.name(), ++dropped_);
  }
  return result.needs_sync;
}

// One that may be offered again goes to all of its queues or to none, or those with room would get it every time.
PublishResult Followups::forward(Queue& source, const Message& message, DeathReason reason) {
  const QueueSettings& settings = source.settings();
  VirtualHost& host = source.host();
  if (!settings.dead_letter) return {};
  Exchange* exchange = host.find_exchange(settings.dead_letter->exchange);
  if (exchange == nullptr) return {};
  const MessagePtr letter =
      writer_.rewrite(message, {source.name(), reason, host.services().now}, *settings.dead_letter);
  return settings.holds_dead_letters ? host.router().publish_to_all_or_none(*exchange, letter)
                                     : host.router().publish(*exchange, letter);
}

}  // namespace leveret
