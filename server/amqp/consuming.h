#pragma once

#include <cstdint>

#include <vector>

#include "server/amqp/ack_timeout.h"
#include "server/amqp/channel_scope.h"
#include "server/amqp/subscription.h"
#include "server/amqp/unacknowledged.h"

namespace leveret {

// The consuming half of a channel: its subscriptions, delivery tags, prefetch and acknowledgements.
class Consuming {
 public:
  explicit Consuming(ChannelScope& scope) : scope_(scope) {}

  [[nodiscard]] const ChannelScope& scope() const { return scope_; }
  [[nodiscard]] const NameMap<SubscriptionPtr>& subscriptions() const { return subscriptions_; }
  [[nodiscard]] std::size_t unacknowledged_count() const { return unacknowledged_.size(); }
  [[nodiscard]] std::size_t uncommitted_count() const { return uncommitted_.size(); }
  [[nodiscard]] std::uint16_t prefetch_count() const { return prefetch_count_; }
  [[nodiscard]] std::uint16_t global_prefetch_count() const { return shared_window_.limit; }

  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicQos& qos);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicConsume& consume);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicCancel& cancel);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicGet& get);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicAck& ack);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicNack& nack);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicReject& reject);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicRecoverAsync& recover);
  [[nodiscard]] protocol::MaybeError handle(const protocol::BasicRecover& recover);

  // From now on, acknowledgements and rejections wait for commit().
  void begin_transactions() { transactional_ = true; }
  // The acknowledgements that come before the publishes, so that a unique job can be followed by its next run.
  void commit_unique_jobs();
  void commit();
  void roll_back();

  // Cancels every subscription and requeues what is outstanding. Must come before destruction.
  void close();

 private:
  friend class Subscription;
  enum class Verdict : std::uint8_t { acknowledge, requeue_failed, requeue_returned, reject };

  struct Uncommitted {
    Unacknowledged::Entry entry;
    Verdict verdict;
  };

  [[nodiscard]] protocol::MaybeError add_reply_queue(const protocol::BasicConsume& consume, Queue*& queue);
  void await_acknowledgement(Unacknowledged::Entry entry) {
    ack_timeout_.watch(entry);
    unacknowledged_.add(std::move(entry));
  }
  [[nodiscard]] protocol::MaybeError settle(std::uint64_t tag, bool multiple, Verdict verdict);
  void requeue_all(Verdict verdict);
  void settle(const Unacknowledged::Entry& entry, Verdict verdict);
  void unsubscribe(Subscription& subscription);
  void wake_stalled();

  ChannelScope& scope_;
  NameMap<SubscriptionPtr> subscriptions_;
  Unacknowledged unacknowledged_;
  AckTimeout ack_timeout_{scope_, unacknowledged_};
  std::vector<Uncommitted> uncommitted_;  // No longer among the unacknowledged, but still using prefetch.
  bool transactional_ = false;
  std::uint64_t last_delivery_tag_ = 0;
  std::uint64_t unfinished_run_end_ = 0;
  std::uint16_t prefetch_count_ = 0;  // For each consumer started from now on.
  PrefetchWindow shared_window_;      // For all of them together.
  List<Subscription, Stalled> stalled_by_shared_window_;
};

}  // namespace leveret
