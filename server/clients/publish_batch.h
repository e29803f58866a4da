#pragma once

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <functional>

#include "server/clients/publisher.h"

namespace leveret {

// Consecutive publishes that need no answer, and go to the same queues, each of which has a consumer waiting that does
// not acknowledge. They are delivered a queue at a time, so the checks and counts are made once for all of them.
// Nothing else may happen in the broker between an add() and the next flush().
class PublishBatch {
 public:
  // Unless `is_wanted`, the batch takes no message.
  PublishBatch(const HostAccess& publisher, TrafficCounter& traffic, bool is_wanted)
      : traffic_(traffic), is_on_(is_wanted && !needs_screening(traffic.host(), publisher)) {}

  [[nodiscard]] bool empty() const { return messages_.empty(); }

  // Takes the message, or else flushes the batch and returns false, and the caller then publishes it.
  [[nodiscard]] bool add(Exchange& exchange, MessagePtr& message) {
    if (!is_on_) return false;
    const RouteCache::Route* route = route_of(exchange, *message);
    if (route == nullptr || !goes_the_same_way(exchange, *route)) {
      if (!start(exchange, *message)) return false;
      route = route_;
    }
    traffic_.host().broker().statistics().published_body_bytes.record(message->body_size());
    matches_ += route->matches;
    bytes_ += message->image_size();
    messages_.push_back(std::move(message));
    if (messages_.size() == most_messages_ || bytes_ >= full_bytes) flush();
    return true;
  }
  void flush() {
    if (!empty()) deliver();
  }

 private:
  using Messages = boost::container::static_vector<MessagePtr, 64>;

  // A consumer that has any room is given a whole batch.
  static constexpr std::size_t full_bytes = 16U << 10U;

  [[nodiscard]] const RouteCache::Route* route_of(const Exchange& exchange, const Message& message) const {
    const bool is_plain = message.annotations().empty() && message.expiration() == Milliseconds::max();
    if (!is_plain || exchange.bindings_version() == RouteCache::uncacheable) return nullptr;
    return traffic_.host().router().cache().find(exchange.bindings_version(), exchange.route_key(message));
  }
  [[nodiscard]] bool goes_the_same_way(const Exchange& exchange, const RouteCache::Route& route) const {
    if (empty() || &exchange != exchange_) return false;
    return &route == route_ || std::equal(route.queues.begin(), route.queues.end(), route_->queues.begin(),
                                          route_->queues.end(), std::equal_to());
  }
  // Flushes the batch, and returns whether another can start with the message.
  [[nodiscard]] bool start(Exchange& exchange, const Message& message);
  void deliver();

  TrafficCounter& traffic_;
  bool is_on_;
  Exchange* exchange_ = nullptr;
  const RouteCache::Route* route_ = nullptr;
  Messages messages_;
  std::size_t most_messages_ = 0;
  std::size_t matches_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace leveret
