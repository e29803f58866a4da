#include "server/queues/held_routes.h"

#include <boost/container_hash/hash.hpp>

#include "server/message/annotations.h"

namespace leveret {

// A letter may not return to a queue in which it has died since its last rejection, so those queues are part of its
// route. Otherwise one letter in a cycle, which no queue will ever take, would block all that follow it.
RouteHash route_hash(const Message& message, DeathReason reason, RouteBasis basis) {
  RouteHash hash = 0;
  const auto add_list = [&](std::string_view name) {
    for (const protocol::FieldValue& item : annotation::list(message, name)) boost::hash_combine(hash, item.payload);
  };
  boost::hash_combine(hash, reason == DeathReason::rejected);
  if (reason != DeathReason::rejected) add_list(annotation::died_in);
  if (basis.has_keys) {
    boost::hash_combine(hash, message.routing_key());
    add_list(annotation::cc);
    add_list(annotation::bcc);
  }
  if (basis.has_headers) boost::hash_combine(hash, protocol::Properties::of(message.properties()).headers().bytes());
  return hash;
}

void HeldRoutes::add(RouteHash route) {
  ++letter_count_;
  ++(counts_.size() < most_remembered || contains(route) ? counts_[route] : unremembered_);
}

void HeldRoutes::remove(RouteHash route) {
  if (const auto found = counts_.find(route); found != counts_.end()) {
    --letter_count_;
    if (--found->second == 0) counts_.erase(found);
  } else if (unremembered_ > 0) {
    --letter_count_;
    --unremembered_;
  }
}

}  // namespace leveret
