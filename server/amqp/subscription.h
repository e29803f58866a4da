#pragma once

#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <cstdint>
#include <string>

#include "protocol/methods.h"
#include "server/amqp/outbox.h"
#include "server/queues/queue.h"

namespace leveret {

class ChannelScope;
class Consuming;
struct Stalled;

// How many deliveries may be unacknowledged. A limit of zero is no limit.
struct PrefetchWindow {
  std::uint16_t limit = 0;
  std::uint64_t used = 0;

  [[nodiscard]] bool is_full() const { return limit != 0 && used >= limit; }
  // Requires that it is not full.
  [[nodiscard]] std::uint64_t room() const { return limit != 0 ? limit - used : UINT64_MAX; }
};

// One basic.consume. Unacknowledged deliveries keep it alive after it is cancelled.
class Subscription final : public Consumer,
                           public ListHook<Stalled>,
                           public boost::intrusive_ref_counter<Subscription, boost::thread_unsafe_counter> {
 public:
  struct Terms {
    std::uint16_t prefetch_count = 0;
    std::int64_t priority = 0;
    Milliseconds timeout = Milliseconds::max();  // The largest leaves it to the queue.
    bool exclusive = false;
    bool paused = false;
  };

  Subscription(Consuming& channel, Queue& queue, std::string tag, const protocol::BasicConsume& request,
               const Terms& terms);

  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] const std::string& tag() const { return addressee_->consumer_tag; }
  [[nodiscard]] const Consuming& channel() const { return channel_; }
  [[nodiscard]] protocol::TableView arguments() const { return arguments_.view(); }
  [[nodiscard]] std::uint16_t prefetch_count() const { return window_.limit; }
  [[nodiscard]] PrefetchWindow& window() { return window_; }
  [[nodiscard]] Milliseconds timeout() const { return timeout_; }

  // It may have room again. Does nothing once it is cancelled.
  void wake() {
    if (SetHook<Subscribed>::is_linked()) queue_->wake(*this);
  }

 private:
  bool has_room() override;
  bool can_make_room() override;
  [[nodiscard]] bool has_prefetch_room() const override;
  void deliver(const MessagePtr& message, const Receipt& receipt, bool redelivered) override;
  void on_queue_deleted() override;
  void redeliver(std::uint64_t delivery_tag, const MessagePtr& message, const Receipt& receipt);

  Consuming& channel_;
  ChannelScope& scope_;
  Outbox& outbox_;
  QueuePtr queue_;
  AddresseePtr addressee_;
  PrefetchWindow window_;
  Milliseconds timeout_;
  protocol::Table arguments_;
};

using SubscriptionPtr = boost::intrusive_ptr<Subscription>;

}  // namespace leveret
