#pragma once

#include <memory>
#include <vector>

#include "server/mqtt/delivering.h"

namespace leveret::mqtt {

// Checks that the user may subscribe to the filter, and finds the exchange.
[[nodiscard]] MaybeFailure authorize_filter(const ConnectionContext& connection, const Filter& filter,
                                            Exchange*& exchange);
// Returns the bindings of a session's queue that are its subscriptions.
[[nodiscard]] std::vector<Binding*> subscriptions_of(Queue& queue, const Service& service);

// Turns one connection's SUBSCRIBE and UNSUBSCRIBE packets into bindings. A request may take many turns, because a
// binding is finished only when its retained messages are in the queue. Meanwhile the connection takes only PINGREQ,
// and sends no message, so that the answer comes first.
class Subscribing final : private BindingWaiter, private JobWaiter, private storage::SyncWaiter {
 public:
  static constexpr std::size_t most_subscriptions = 10'000;
  static constexpr std::size_t most_shares = 256;
  // Each level of a filter that has a wildcard is a node in two tries, which take about a kilobyte for it.
  static constexpr std::size_t most_wildcard_levels = 30'000;
  // Each subscription may put every retained message into the queue again. This many copies of the cache may be unsent.
  static constexpr std::uint64_t most_snapshots_unsent = 8;

  Subscribing(ConnectionContext& connection, Delivering& delivering)
      : connection_(connection), delivering_(delivering) {}

  // Takes up the subscriptions that the session has, and starts the deliveries.
  void resume_session();

  // Requires that no request is unfinished.
  [[nodiscard]] MaybeFailure start(const Packet& packet);
  [[nodiscard]] bool is_busy() const { return request_ != nullptr; }
  // Unless this answers the request, the connection's transport will be woken.
  void advance(Slice& slice);

 private:
  struct Request {
    FilterList list;
    std::vector<Reason> answers;
  };

  // Returns nullopt if the item must wait for a queue to go.
  [[nodiscard]] std::optional<Reason> carry_out(const FilterList::Item& item);
  [[nodiscard]] MaybeFailure check_limits(const Filter& filter) const;
  [[nodiscard]] std::uint64_t queue_length() const;
  [[nodiscard]] std::uint64_t cached_keys() const;
  void count_replays();
  void finish();
  [[nodiscard]] MaybeFailure subscribe(const Filter& filter, const FilterList::Item& item,
                                       const std::string& queue_name);
  [[nodiscard]] MaybeFailure subscribe_to_share(const Filter& filter, const SubscriptionOptions& options);
  [[nodiscard]] bool unsubscribe(const Filter& filter);
  void bind(Exchange& exchange, Queue& queue, const std::string& pattern, const protocol::Table& arguments);
  [[nodiscard]] Binding* find_binding(const std::string& pattern, const protocol::Table& arguments) const;
  void on_binding_done() override { connection_.transport.wake(); }
  void on_job_end() override { connection_.transport.wake(); }
  void on_sync() override { connection_.transport.wake(); }

  ConnectionContext& connection_;
  Delivering& delivering_;
  std::unique_ptr<Request> request_;
  std::uint64_t unsent_replays_ = 0;  // An upper bound.
  std::uint64_t counted_length_ = 0;  // The queue's length when that was last brought up to date.
};

}  // namespace leveret::mqtt
