#pragma once

#include <cstdint>
#include <vector>

#include "server/amqp/channel/ack_timeout.h"
#include "server/amqp/channel/channel_context.h"
#include "server/amqp/channel/rejection.h"
#include "server/amqp/channel/settlement_job.h"
#include "server/amqp/channel/subscription.h"
#include "server/amqp/channel/unacknowledged.h"
#include "server/broker/removal.h"

namespace leveret {

// The consuming half of a channel: its subscriptions, delivery tags, prefetch and acknowledgements.
class Consuming final : private Followup {
 public:
  explicit Consuming(ChannelContext& context) : context_(context) {}

  [[nodiscard]] ChannelContext& context() const { return context_; }
  [[nodiscard]] const NameMap<SubscriptionPtr>& subscriptions() const { return subscriptions_; }
  [[nodiscard]] std::size_t unacknowledged_count() const { return unacknowledged_.size(); }
  [[nodiscard]] std::size_t uncommitted_count() const { return uncommitted_.size() + deduplicated_acks_.size(); }
  [[nodiscard]] std::uint16_t prefetch_count() const { return prefetch_count_; }
  [[nodiscard]] std::uint16_t global_prefetch_count() const { return shared_window_.limit; }

  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicQos& qos);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicConsume& consume);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicCancel& cancel);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicGet& get);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicAck& ack);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicNack& nack);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicReject& reject);
  [[nodiscard]] protocol::MaybeError handle(const Rejection& rejection);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicRecoverAsync& recover);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicRecover& recover);

  // From now on, acknowledgements and rejections wait for commit().
  void begin_transactions() { transactional_ = true; }
  // Each returns a job that does part of the commit. Acknowledgements for deduplicating queues come before the
  // publishes, so that a transaction can acknowledge a message and publish another with the same key.
  [[nodiscard]] SettlementJob commit_deduplicated_acks();
  [[nodiscard]] SettlementJob commit();
  void roll_back();

  // Cancels every subscription and requeues what is outstanding. Must come before destruction.
  void close();

 private:
  friend class Subscription;
  friend class SettlementJob;

  [[nodiscard]] protocol::MaybeError add_reply_queue(const protocol::BasicConsume& consume, Queue*& queue);
  [[nodiscard]] protocol::MaybeError check_stream_consumer(const protocol::BasicConsume& consume,
                                                           std::string_view subject) const;
  void await_acknowledgement(Unacknowledged::Entry entry) {
    ack_timeout_.watch(entry);
    unacknowledged_.add(std::move(entry));
  }
  [[nodiscard]] protocol::MaybeError settle(std::uint64_t tag, bool multiple, Settlement settlement,
                                            protocol::TableView failure = {});
  void requeue_through(std::uint64_t tag, Settlement settlement);
  void keep_for_commit(const Unacknowledged::Entry& entry, Settlement settlement);
  void settle(const Unacknowledged::Entry& entry, Settlement settlement, protocol::TableView failure = {});
  void unsubscribe(Subscription& subscription, Removal& unused_queues);
  void wake_stalled();
  void on_follow_up() override { wake_stalled(); }

  ChannelContext& context_;
  NameMap<SubscriptionPtr> subscriptions_;
  Unacknowledged unacknowledged_;
  AckTimeout ack_timeout_{context_, unacknowledged_};
  // Deliveries settled in the open transaction. They have left `unacknowledged_`, but still use prefetch.
  std::vector<Unacknowledged::Entry> uncommitted_;
  std::vector<Settlement> uncommitted_settlements_;
  std::vector<Unacknowledged::Entry> deduplicated_acks_;  // Uncommitted acks for deduplicating queues.
  bool transactional_ = false;
  std::uint64_t last_delivery_tag_ = 0;
  std::uint64_t unfinished_run_end_ = 0;
  std::uint16_t prefetch_count_ = 0;  // The limit for each consumer started from now on.
  PrefetchWindow shared_window_;      // The limit for all of the channel's consumers together.
  List<Subscription, Stalled> stalled_by_shared_window_;
};

}  // namespace leveret
