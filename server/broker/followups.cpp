#include "server/broker/followups.h"

#include "server/broker/services.h"
#include "server/broker/virtual_host.h"

namespace leveret {

void Followups::run_all() {
  route_dead_letters();
  while (!queues_.empty()) {
    take_first(queues_).catch_up();
    route_dead_letters();
  }
}

void Followups::route_dead_letters() {
  while (!dead_letters_.empty()) {
    routing_.swap(dead_letters_);
    for (const DeadLetter& dead : routing_) route(dead);
    routing_.clear();
  }
}

void Followups::route(const DeadLetter& dead) {
  VirtualHost& host = dead.source->host();
  const auto& target = dead.source->settings().dead_letter;
  PublishResult result;
  if (Exchange* exchange = target ? host.find_exchange(target->exchange) : nullptr) {
    const Death death{dead.source->name(), dead.reason, host.services().now};
    result = host.router().publish(*exchange, writer_.rewrite(*dead.message, death, *target));
  }
  if (!result.routed || result.refused) ++dropped_;
}

}  // namespace leveret
