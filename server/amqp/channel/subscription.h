#pragma once

#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <cstdint>
#include <string>

#include "server/amqp/outbox.h"
#include "server/clients/client_consumer.h"

namespace leveret {

class ChannelContext;
class Consuming;
struct Stalled;

// One basic.consume. Unacknowledged deliveries keep it alive after it is cancelled.
class Subscription final : public ClientConsumer,
                           public ListHook<Stalled>,
                           public boost::intrusive_ref_counter<Subscription, boost::thread_unsafe_counter> {
 public:
  Subscription(Consuming& channel, Queue& queue, std::string tag, const ConsumerOptions& options);

 private:
  bool has_room() override;
  bool has_spare_room() override;
  [[nodiscard]] bool has_prefetch_room() const override;
  void deliver(const MessagePtr& message, const DeliveryHandle& handle, bool redelivered) override;
  bool deliver_all(std::span<const MessagePtr> messages) override;
  void on_queue_deleted() override;
  void redeliver(std::uint64_t delivery_tag, const MessagePtr& message, const DeliveryHandle& handle);

  Consuming& channel_;
  ChannelContext& context_;
  Outbox& outbox_;

  DeliveryTargetPtr target_;
};

using SubscriptionPtr = boost::intrusive_ptr<Subscription>;

}  // namespace leveret
