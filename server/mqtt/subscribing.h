#pragma once

#include <memory>
#include <vector>

#include "server/mqtt/delivering.h"

namespace leveret::mqtt {

// Turns one connection's SUBSCRIBE and UNSUBSCRIBE packets into bindings. A request may take many turns, because a
// binding is finished only when its retained messages are in the queue. Meanwhile the connection takes no other packet,
// and sends no message, so that the answer comes first.
class Subscribing final : private BindingWaiter, private JobWaiter {
 public:
  static constexpr std::size_t most_subscriptions = 10'000;

  Subscribing(ConnectionContext& connection, Delivering& delivering)
      : connection_(connection), delivering_(delivering) {}

  // Takes up the subscriptions that the session has, and starts the deliveries.
  void resume_session();

  // Requires that no request is unfinished.
  [[nodiscard]] MaybeFailure start(const Packet& packet);
  [[nodiscard]] bool is_busy() const { return request_ != nullptr; }
  // Returns true once the request is answered. Otherwise the connection's transport will be woken.
  [[nodiscard]] bool advance(Slice& slice);

 private:
  struct Request {
    FilterList list;
    std::vector<Reason> answers;
  };

  // Returns nullopt if the item must wait for a queue to go.
  [[nodiscard]] std::optional<Reason> answer(const FilterList::Item& item);
  [[nodiscard]] MaybeFailure authorize(const Filter& filter, Exchange*& exchange) const;
  [[nodiscard]] MaybeFailure subscribe(const Filter& filter, const FilterList::Item& item,
                                       const std::string& queue_name);
  [[nodiscard]] MaybeFailure subscribe_to_share(const Filter& filter, const SubscriptionOptions& options);
  [[nodiscard]] bool unsubscribe(const Filter& filter);
  void bind(Exchange& exchange, Queue& queue, const std::string& pattern, const protocol::Table& arguments);
  void unbind(const std::string& pattern, const protocol::Table& arguments);
  void on_binding_done() override { connection_.transport.wake(); }
  void on_job_end() override { connection_.transport.wake(); }

  ConnectionContext& connection_;
  Delivering& delivering_;
  std::unique_ptr<Request> request_;
};

}  // namespace leveret::mqtt
