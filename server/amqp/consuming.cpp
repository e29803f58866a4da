#include "server/amqp/consuming.h"

#include "server/amqp/wire_count.h"
#include "server/base/generated_name.h"
#include "server/queues/delivery_count.h"
#include "server/topology/argument_reader.h"
#include "server/topology/reply_address.h"

namespace leveret {

using namespace protocol;

MaybeError Consuming::handle(const BasicQos& qos) {
  if (qos.prefetch_size != 0) return refuse(ReplyCode::not_implemented, "prefetch_size!=0 ({})", qos.prefetch_size);
  // As on RabbitMQ, a limit for each consumer lifts the one for the channel.
  shared_window_.limit = qos.global ? qos.prefetch_count : 0;
  if (!qos.global) prefetch_count_ = qos.prefetch_count;
  if (!qos.global && scope_.client().expects_live_prefetch) {
    for (const auto& [tag, subscription] : subscriptions_) {
      subscription->window().limit = prefetch_count_;
      subscription->wake();
    }
  }
  scope_.send(BasicQosOk{});
  wake_stalled();
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicConsume& consume) {
  if (subscriptions_.contains(consume.consumer_tag)) {
    return refuse(ReplyCode::not_allowed, "attempt to reuse consumer tag '{}'", consume.consumer_tag);
  }
  Queue* queue = nullptr;
  const bool wants_replies = consume.queue == reply_pseudo_queue;
  if (auto error = wants_replies ? add_reply_queue(consume, queue) : scope_.find_queue_to_read(consume.queue, queue))
    return error;
  const std::string subject = scope_.host().describe("queue", queue->name());
  ArgumentReader arguments(wants_replies ? TableView() : consume.arguments, subject);
  ConsumerOptions options{.channel = scope_.number(),
                          .acknowledges = !consume.no_ack,
                          .prefetch_count = prefetch_count_,
                          .priority = arguments.integer("priority").value_or(0),
                          .arguments = consume.arguments};
  options.paused = arguments.flag("paused").value_or(false);
  if (arguments.error()) return arguments.error();
  // RabbitMQ takes any value here, so a wrong one is not reported.
  if (const auto timeout = arguments.count("consumer-timeout", false)) options.timeout = Milliseconds(*timeout);
  // As on RabbitMQ, a quorum queue ignores the flag.
  options.exclusive = consume.exclusive && !queue->settings().is_quorum;
  if (!queue->consumers().admits(options.exclusive))
    return refuse(ReplyCode::access_refused, "{} in exclusive use", subject);
  std::string tag = consume.consumer_tag.empty() ? generate_name("amq.ctag-") : std::string(consume.consumer_tag);
  const SubscriptionPtr subscription(new Subscription(*this, *queue, tag, options));
  if (!consume.no_wait) scope_.send(BasicConsumeOk{tag});
  subscriptions_.emplace(std::move(tag), subscription);
  queue->add_consumer(*subscription);
  return std::nullopt;
}

MaybeError Consuming::add_reply_queue(const BasicConsume& consume, Queue*& queue) {
  if (scope_.reply_queue() != nullptr) return refuse(ReplyCode::precondition_failed, "reply consumer already set");
  if (!consume.no_ack) return refuse(ReplyCode::precondition_failed, "reply consumer cannot acknowledge");
  queue =
      &scope_.host().add_queue({.name = generate_name(reply_address_prefix), .auto_delete = true, .exclusive = true},
                               &scope_.client().exclusive_queues);
  scope_.set_reply_queue(*queue);
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicCancel& cancel) {
  if (const auto found = subscriptions_.find(cancel.consumer_tag); found != subscriptions_.end()) {
    Removal unused_queues(scope_.host());
    unsubscribe(*found->second, unused_queues);
    subscriptions_.erase(found);
    std::move(unused_queues).start();
  }
  if (!cancel.no_wait) scope_.send(BasicCancelOk{cancel.consumer_tag});
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicGet& get) {
  Queue* queue = nullptr;
  if (auto error = scope_.find_queue_to_read(get.queue, queue)) return error;
  if (queue->is_behind()) {
    scope_.client().frame_is_unfinished = true;
    return std::nullopt;
  }
  const std::optional<Delivery> delivery = queue->get();
  if (!delivery) {
    scope_.traffic().count(Traffic::get_empty, *queue);
    scope_.send(BasicGetEmpty{});
    return std::nullopt;
  }
  scope_.traffic().count(get.no_ack ? Traffic::get_no_ack : Traffic::get, *queue);
  if (delivery->redelivered) scope_.traffic().count(Traffic::redeliver, *queue);
  const Message& message = *delivery->message;
  scope_.send(BasicGetOk{++last_delivery_tag_, delivery->redelivered, message.exchange(), message.routing_key(),
                         wire_count(queue->ready_count())},
              with_delivery_count(*queue, delivery->message, delivery->receipt));
  if (get.no_ack) {
    queue->acknowledge(delivery->receipt);
  } else {
    await_acknowledgement({last_delivery_tag_, delivery->receipt, queue, nullptr});
  }
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicAck& ack) {
  return settle(ack.delivery_tag, ack.multiple, Verdict::acknowledge);
}

MaybeError Consuming::handle(const BasicNack& nack) {
  return settle(nack.delivery_tag, nack.multiple, nack.requeue ? Verdict::requeue_returned : Verdict::reject);
}

MaybeError Consuming::handle(const BasicReject& reject) {
  return settle(reject.delivery_tag, false, reject.requeue ? Verdict::requeue_failed : Verdict::reject);
}

MaybeError Consuming::handle(const BasicRecoverAsync& recover) {
  if (!recover.requeue) return refuse(ReplyCode::not_implemented, "requeue=false");
  const JobNumber before = scope_.broker().jobs().last_started();
  requeue_through(last_delivery_tag_, Verdict::requeue_returned);
  scope_.after_jobs_since(before, [] {});
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicRecover& recover) {
  if (!recover.requeue) return refuse(ReplyCode::not_implemented, "requeue=false");
  const JobNumber before = scope_.broker().jobs().last_started();
  requeue_through(last_delivery_tag_, Verdict::requeue_returned);
  scope_.after_jobs_since(before, [this] { scope_.send(BasicRecoverOk{}); });
  return std::nullopt;
}

SettlementRun Consuming::commit_deduplicated_acks() {
  return {*this, std::exchange(deduplicated_acks_, {}), {Verdict::acknowledge}};
}

SettlementRun Consuming::commit() {
  unacknowledged_.keep_gaps(false);
  return {*this, std::exchange(uncommitted_, {}), std::exchange(uncommitted_verdicts_, {})};
}

void Consuming::roll_back() {
  uncommitted_verdicts_ = {};
  for (std::vector<Unacknowledged::Entry>* entries : {&uncommitted_, &deduplicated_acks_}) {
    for (const Unacknowledged::Entry& entry : *entries) ack_timeout_.look_by(entry.deadline);
    unacknowledged_.restore(std::exchange(*entries, {}));
  }
  unacknowledged_.keep_gaps(false);
}

void Consuming::close() {
  Removal unused_queues(scope_.host());
  for (const auto& [tag, subscription] : std::exchange(subscriptions_, {})) unsubscribe(*subscription, unused_queues);
  std::move(unused_queues).start();
  roll_back();
  requeue_through(last_delivery_tag_, Verdict::requeue_failed);
}

void Consuming::requeue_through(std::uint64_t tag, Verdict verdict) {
  if (unacknowledged_.size() > 0)
    scope_.broker().jobs().run(SettlementRun(*this, unacknowledged_.take_through(tag), {verdict}),
                               {.suspends_queues = true});
}

// A long run is settled a slice at a time, by having its frame offered again. A requeue is a job instead, since its
// queues wait for it, and must not wait on whatever else may hold up this connection.
MaybeError Consuming::settle(std::uint64_t tag, bool multiple, Verdict verdict) {
  if (unfinished_run_end_ != 0) {
    tag = std::exchange(unfinished_run_end_, 0);
  } else if (tag == 0 && multiple) {
    tag = last_delivery_tag_;
  } else if (!unacknowledged_.contains(tag)) {
    return refuse(ReplyCode::precondition_failed, "unknown delivery tag {}", tag);
  }

  Broker& broker = scope_.broker();
  if (multiple && verdict == Verdict::requeue_returned && !transactional_) {
    const JobNumber before = broker.jobs().last_started();
    requeue_through(tag, verdict);
    scope_.after_jobs_since(before, [] {});
    return std::nullopt;
  }

  if (transactional_) unacknowledged_.keep_gaps(true);
  Scheduler& scheduler = broker.scheduler();
  Slice slice = multiple ? scheduler.start_slice(scheduler.work_per_slice()) : scheduler.start_untimed_slice();
  unacknowledged_.remove(multiple ? 0 : tag, tag, [&](const Unacknowledged::Entry& entry) {
    if (transactional_) {
      keep_for_commit(entry, verdict);
    } else {
      settle(entry, verdict);
    }
    if (slice.take_step() || entry.tag == tag) return true;
    unfinished_run_end_ = tag;
    scope_.client().frame_is_unfinished = true;
    return false;
  });
  wake_stalled();
  return std::nullopt;
}

void Consuming::keep_for_commit(const Unacknowledged::Entry& entry, Verdict verdict) {
  if (verdict == Verdict::acknowledge && entry.queue->settings().deduplicates)
    return deduplicated_acks_.push_back(entry);
  uncommitted_.push_back(entry);
  uncommitted_verdicts_.push_back(verdict == Verdict::reject ? Verdict::reject_now : verdict);
}

void Consuming::settle(const Unacknowledged::Entry& entry, Verdict verdict) {
  apply_verdict(entry, verdict, scope_.client().broker);
  if (verdict == Verdict::acknowledge) scope_.traffic().count(Traffic::ack, *entry.queue);
  if (entry.subscription) {
    PrefetchWindow& window = entry.subscription->window();
    if (window.is_full()) entry.subscription->wake();
    --window.used;
    --shared_window_.used;
  }
  // Last, because a dead letter may come back to the consumer that has just made room.
  if (verdict == Verdict::acknowledge) return;
  wake_stalled();
  scope_.host().route_dead_letters();
}

void Consuming::unsubscribe(Subscription& subscription, Removal& unused_queues) {
  Queue& queue = subscription.queue();
  queue.remove_consumer(subscription);
  // A consumer that the broker sends away as it stops has not finished with its queue.
  const bool finished = queue.consumers().count() == 0 && !scope_.client().broker.is_stopping();
  if (finished && queue.definition().auto_delete) unused_queues.add(queue);
}

// It wakes one for each delivery that there is room for, and comes back for more if they leave some of that room.
void Consuming::wake_stalled() {
  if (stalled_by_shared_window_.empty() || shared_window_.is_full()) return;
  for (std::uint64_t room = shared_window_.room(); room > 0 && !stalled_by_shared_window_.empty(); --room)
    take_first(stalled_by_shared_window_).wake();
  scope_.broker().scheduler().followups().add(*this, Followups::Stage::clients);
}

}  // namespace leveret
