#include "server/broker/followups.h"

#include "server/broker/log.h"
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"

namespace leveret {

bool Followups::run_all() {
  bool needs_sync = route_dead_letters();
  while (!queues_.empty()) {
    take_first(queues_).catch_up();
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
  const auto& target = dead.source->settings().dead_letter;
  if (!target) return false;
  VirtualHost& host = dead.source->host();
  PublishResult result;
  if (Exchange* exchange = host.find_exchange(target->exchange)) {
    const Death death{dead.source->name(), dead.reason, host.services().now};
    result = host.router().publish(*exchange, writer_.rewrite(*dead.message, death, *target));
  }
  if (!result.routed || result.refused) {
    log::peer_warning("no queue took a dead letter from '{}'; {} dropped since the start", dead.source->name(),
                      ++dropped_);
  }
  return result.needs_sync;
}

}  // namespace leveret
