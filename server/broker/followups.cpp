#include "server/broker/followups.h"

#include "server/broker/log.h"
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"

namespace leveret {

bool Followups::run_all() {
  bool needs_sync = route_dead_letters();
  for (steps_ = 0; !empty(); ++steps_) {
    exchanges_.empty() ? take_first(queues_).catch_up() : take_first(exchanges_).catch_up();
    needs_sync |= route_dead_letters();
  }
  return needs_sync;
}

bool Followups::route_dead_letters() {
  bool needs_sync = false;
  while (!dead_letters_.empty()) {
    routing_.swap(dead_letters_);
    for (const DeadLetter& dead : routing_) needs_sync |= route(dead);
    routing_.clear();
  }
  return needs_sync;
}

bool Followups::route(const DeadLetter& dead) {
  const PublishResult result = forward(*dead.source, *dead.message, dead.reason);
  if (result.is_taken()) return result.needs_sync;
  if (dead.source->hold_dead_letter(dead.message, dead.reason)) return dead.source->stores(*dead.message);
  log::peer_warning("no queue took a dead letter from '{}'; {} dropped since the start", dead.source->name(),
                    ++dropped_);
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
