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
      : traffic_(traffic),
        routes_(traffic.host().router().cache()),
        is_on_(is_wanted && !needs_screening(traffic.host(), publisher)) {}

  [[nodiscard]] bool empty() const { return messages_.empty(); }

  // Takes the message, or else flushes the batch and returns false, and the caller then publishes it. `key` is its
  // routing key, from the caller's own input, because reading bytes that have just been copied stalls the processor.
  [[nodiscard]] bool add(Exchange& exchange, std::string_view key, MessagePtr& message) {
    if (!is_on_) return false;
    const RouteCache::Route* route = empty() || &exchange != exchange_ ? nullptr : find_route(key, *message);
    if (route == nullptr || !has_the_same_queues(*route)) {
      if (!start(exchange, key, *message)) return false;
      route = route_;
    }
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
  static constexpr std::size_t capacity = 64;
  // A consumer that has any room is given a whole batch.
  static constexpr std::size_t full_bytes = 16U << 10U;

  [[nodiscard]] const RouteCache::Route* find_route(std::string_view key, const Message& message) const {
    if (!message.annotations().empty() || exchange_->bindings_version() == RouteCache::uncacheable) return nullptr;
    return routes_.find(exchange_->bindings_version(), exchange_->route_key(key));
  }
  [[nodiscard]] bool has_the_same_queues(const RouteCache::Route& route) const {
    return &route == route_ || std::ranges::equal(route.queues, route_->queues, std::equal_to());
  }
  // Flushes the batch, and returns whether another can start with the message.
  [[nodiscard]] bool start(Exchange& exchange, std::string_view key, const Message& message);
  void deliver();

  TrafficCounter& traffic_;
  RouteCache& routes_;
  bool is_on_;
  Exchange* exchange_ = nullptr;
  const RouteCache::Route* route_ = nullptr;
  boost::container::static_vector<MessagePtr, capacity> messages_;
  std::size_t most_messages_ = 0;
  std::size_t matches_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace leveret
