#include "server/amqp/channel/consuming.h"

#include "server/amqp/channel/wire_count.h"
#include "server/base/random.h"
#include "server/broker/trace.h"
#include "server/clients/client_events.h"
#include "server/queues/delivery_count.h"
#include "server/topology/argument_reader.h"
#include "server/topology/reply_address.h"

namespace leveret {

using namespace protocol;

MaybeError Consuming::handle(const BasicQos& qos) {
  if (qos.prefetch_size != 0) return refuse(ReplyCode::not_implemented, "prefetch_size!=0 ({})", qos.prefetch_size);
  // As on RabbitMQ, setting a per-consumer limit removes the channel's shared limit.
  shared_window_.limit = qos.global ? qos.prefetch_count : 0;
  if (!qos.global) prefetch_count_ = qos.prefetch_count;
  if (!qos.global && context_.connection().expects_live_prefetch) {
    for (const auto& [tag, subscription] : subscriptions_) {
      subscription->window().limit = prefetch_count_;
      subscription->wake();
    }
  }
  context_.send(BasicQosOk{});
  wake_stalled();
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicConsume& consume) {
  if (subscriptions_.contains(consume.consumer_tag)) {
    return refuse(ReplyCode::not_allowed, "attempt to reuse consumer tag '{}'", consume.consumer_tag);
  }
  Queue* queue = nullptr;
  const bool wants_replies = consume.queue == reply_pseudo_queue;
  if (auto error = wants_replies ? add_reply_queue(consume, queue) : context_.find_queue_to_read(consume.queue, queue))
    return error;
  const std::string subject = context_.host().describe("queue", queue->name());
  ArgumentReader arguments(wants_replies ? TableView() : consume.arguments, subject);
  ConsumerOptions options{.channel = context_.number(),
                          .acknowledges = !consume.no_ack,
                          .prefetch_count = prefetch_count_,
                          .priority = arguments.integer("priority").value_or(0),
                          .arguments = consume.arguments};
  options.paused = arguments.flag("paused").value_or(false);
  if (arguments.error()) return arguments.error();
  // RabbitMQ takes any value here, so a wrong one is not reported.
  if (const auto timeout = arguments.count("consumer-timeout", false)) options.timeout = Milliseconds(*timeout);
  StreamReading reading;
  if (queue->stream() != nullptr) {
    if (auto error = reading.read(consume.arguments, subject, context_.broker().now())) return error;
    if (auto error = check_stream_consumer(consume, subject)) return error;
  }
  // As on RabbitMQ, a quorum queue or a stream ignores the exclusive flag.
  options.exclusive = consume.exclusive && !queue->settings().is_quorum && !queue->settings().is_stream;
  if (!queue->consumers().admits(options.exclusive))
    return refuse(ReplyCode::access_refused, "{} in exclusive use", subject);
  std::string tag = consume.consumer_tag.empty() ? generate_name("amq.ctag-") : std::string(consume.consumer_tag);
  const SubscriptionPtr subscription(new Subscription(*this, *queue, tag, options));
  if (!consume.no_wait) context_.send(BasicConsumeOk{tag});
  subscriptions_.emplace(std::move(tag), subscription);
  if (Stream* stream = queue->stream()) stream->add_reader(*subscription, std::move(reading));
  queue->add_consumer(*subscription);
  events::consumer_created(*subscription);
  return std::nullopt;
}

MaybeError Consuming::check_stream_consumer(const BasicConsume& consume, std::string_view subject) const {
  if (prefetch_count_ == 0)
    return refuse(ReplyCode::precondition_failed, "consumer prefetch count is not set for stream {}", subject);
  if (consume.no_ack)
    return refuse(ReplyCode::not_implemented, "automatic acknowledgement not supported by stream {}", subject);
  if (shared_window_.limit != 0) return refuse(ReplyCode::not_implemented, "{} does not support global qos", subject);
  return std::nullopt;
}

MaybeError Consuming::add_reply_queue(const BasicConsume& consume, Queue*& queue) {
  if (context_.reply_queue() != nullptr) return refuse(ReplyCode::precondition_failed, "reply consumer already set");
  if (!consume.no_ack) return refuse(ReplyCode::precondition_failed, "reply consumer cannot acknowledge");
  queue =
      &context_.host().add_queue({.name = generate_name(reply_address_prefix), .auto_delete = true, .exclusive = true},
                                 &context_.connection().exclusive_queues);
  context_.set_reply_queue(*queue);
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicCancel& cancel) {
  if (const auto found = subscriptions_.find(cancel.consumer_tag); found != subscriptions_.end()) {
    Removal unused_queues(context_.host());
    unsubscribe(*found->second, unused_queues);
    subscriptions_.erase(found);
    std::move(unused_queues).start();
  }
  if (!cancel.no_wait) context_.send(BasicCancelOk{cancel.consumer_tag});
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicGet& get) {
  Queue* queue = nullptr;
  if (auto error = context_.find_queue_to_read(get.queue, queue)) return error;
  if (auto error = queue->check_not_stream("basic.get")) return error;
  if (queue->must_catch_up()) {
    context_.connection().frame_is_unfinished = true;
    return std::nullopt;
  }
  const std::optional<Delivery> delivery = queue->get();
  if (!delivery) {
    context_.traffic().count(Traffic::get_empty, *queue);
    context_.send(BasicGetEmpty{});
    return std::nullopt;
  }
  context_.traffic().count(get.no_ack ? Traffic::get_no_ack : Traffic::get, *queue);
  if (delivery->redelivered) context_.traffic().count(Traffic::redeliver, *queue);
  const Message& message = *delivery->message;
  if (const Client& client = context_.connection(); context_.host().is_tracing())
    trace::deliver(*queue, {client.peer.name(), context_.number(), client.user->name}, message, delivery->redelivered);
  context_.send(BasicGetOk{++last_delivery_tag_, delivery->redelivered, message.exchange(), message.routing_key(),
                           wire_count(queue->ready_count())},
                with_delivery_count(*queue, delivery->message, delivery->handle));
  if (get.no_ack) {
    queue->acknowledge(delivery->handle);
  } else {
    await_acknowledgement({last_delivery_tag_, delivery->handle, queue, nullptr});
  }
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicAck& ack) {
  return settle(ack.delivery_tag, ack.multiple, Settlement::acknowledge);
}

MaybeError Consuming::handle(const BasicNack& nack) {
  return settle(nack.delivery_tag, nack.multiple, nack.requeue ? Settlement::requeue_returned : Settlement::reject);
}

MaybeError Consuming::handle(const BasicReject& reject) {
  return settle(reject.delivery_tag, false, reject.requeue ? Settlement::requeue_failed : Settlement::reject);
}

MaybeError Consuming::handle(const Rejection& rejection) {
  if (transactional_)
    return refuse(ReplyCode::precondition_failed, "'{}' cannot be used in a transaction", rejection_exchange);
  return settle(rejection.delivery_tag, false, rejection.requeue ? Settlement::requeue_failed : Settlement::reject_now,
                rejection.cause.view());
}

MaybeError Consuming::handle(const BasicRecoverAsync& recover) {
  if (!recover.requeue) return refuse(ReplyCode::not_implemented, "requeue=false");
  const JobNumber before = context_.broker().jobs().last_started();
  requeue_through(last_delivery_tag_, Settlement::requeue_returned);
  context_.after_jobs_since(before, [] {});
  return std::nullopt;
}

MaybeError Consuming::handle(const BasicRecover& recover) {
  if (!recover.requeue) return refuse(ReplyCode::not_implemented, "requeue=false");
  const JobNumber before = context_.broker().jobs().last_started();
  requeue_through(last_delivery_tag_, Settlement::requeue_returned);
  context_.after_jobs_since(before, [this] { context_.send(BasicRecoverOk{}); });
  return std::nullopt;
}

SettlementJob Consuming::commit_deduplicated_acks() {
  return {*this, std::exchange(deduplicated_acks_, {}), {Settlement::acknowledge}};
}

SettlementJob Consuming::commit() {
  unacknowledged_.keep_gaps(false);
  return {*this, std::exchange(uncommitted_, {}), std::exchange(uncommitted_settlements_, {})};
}

void Consuming::roll_back() {
  uncommitted_settlements_ = {};
  for (std::vector<Unacknowledged::Entry>* entries : {&uncommitted_, &deduplicated_acks_}) {
    for (const Unacknowledged::Entry& entry : *entries) ack_timeout_.check_by(entry.deadline);
    unacknowledged_.restore(std::exchange(*entries, {}));
  }
  unacknowledged_.keep_gaps(false);
}

void Consuming::close() {
  Removal unused_queues(context_.host());
  for (const auto& [tag, subscription] : std::exchange(subscriptions_, {})) unsubscribe(*subscription, unused_queues);
  std::move(unused_queues).start();
  roll_back();
  requeue_through(last_delivery_tag_, Settlement::requeue_failed);
}

void Consuming::requeue_through(std::uint64_t tag, Settlement settlement) {
  if (unacknowledged_.size() > 0)
    context_.broker().jobs().run(SettlementJob(*this, unacknowledged_.take_through(tag), {settlement}),
                                 {.suspends_queues = true});
}

// A long run is settled a slice at a time, by having its frame offered again. A requeue is a job instead, since its
// queues wait for it, and they must not wait on whatever else may block this connection.
MaybeError Consuming::settle(std::uint64_t tag, bool multiple, Settlement settlement, TableView failure) {
  if (unfinished_run_end_ != 0) {
    tag = std::exchange(unfinished_run_end_, 0);
  } else if (tag == 0 && multiple) {
    tag = last_delivery_tag_;
  } else if (!unacknowledged_.contains(tag)) {
    return refuse(ReplyCode::precondition_failed, "unknown delivery tag {}", tag);
  }

  Broker& broker = context_.broker();
  if (multiple && settlement == Settlement::requeue_returned && !transactional_) {
    const JobNumber before = broker.jobs().last_started();
    requeue_through(tag, settlement);
    context_.after_jobs_since(before, [] {});
    return std::nullopt;
  }

  if (transactional_) unacknowledged_.keep_gaps(true);
  Scheduler& scheduler = broker.scheduler();
  Slice slice = multiple ? scheduler.start_slice(scheduler.work_per_slice()) : scheduler.start_untimed_slice();
  unacknowledged_.remove(multiple ? 0 : tag, tag, [&](const Unacknowledged::Entry& entry) {
    if (transactional_) {
      keep_for_commit(entry, settlement);
    } else {
      settle(entry, settlement, failure);
    }
    if (slice.take_step() || entry.tag == tag) return true;
    unfinished_run_end_ = tag;
    context_.connection().frame_is_unfinished = true;
    return false;
  });
  wake_stalled();
  return std::nullopt;
}

void Consuming::keep_for_commit(const Unacknowledged::Entry& entry, Settlement settlement) {
  if (settlement == Settlement::acknowledge && entry.queue->settings().deduplicates)
    return deduplicated_acks_.push_back(entry);
  uncommitted_.push_back(entry);
  uncommitted_settlements_.push_back(settlement == Settlement::reject ? Settlement::reject_now : settlement);
}

void Consuming::settle(const Unacknowledged::Entry& entry, Settlement settlement, TableView failure) {
  apply_settlement(entry, settlement, context_.connection().broker, failure);
  if (settlement == Settlement::acknowledge) context_.traffic().count(Traffic::ack, *entry.queue);
  if (entry.subscription) {
    PrefetchWindow& window = entry.subscription->window();
    if (window.is_full()) entry.subscription->wake();
    --window.used;
    --shared_window_.used;
  }
  // Dead letters are routed last, because a letter may come back to the consumer that has just made room.
  if (settlement == Settlement::acknowledge) return;
  wake_stalled();
  context_.host().route_dead_letters();
}

void Consuming::unsubscribe(Subscription& subscription, Removal& unused_queues) {
  Queue& queue = subscription.queue();
  queue.remove_consumer(subscription);
  events::consumer_deleted(subscription);
  // A consumer that the broker sends away as it stops has not finished with its queue.
  const bool finished = queue.consumers().count() == 0 && !context_.connection().broker.is_stopping();
  if (finished && queue.definition().auto_delete) unused_queues.add(queue);
}

// Wakes one subscription for each free place in the shared window. A follow-up wakes more if places are still free.
void Consuming::wake_stalled() {
  if (stalled_by_shared_window_.empty() || shared_window_.is_full()) return;
  for (std::uint64_t room = shared_window_.room(); room > 0 && !stalled_by_shared_window_.empty(); --room)
    take_first(stalled_by_shared_window_).wake();
  context_.broker().scheduler().followups().add(*this, Followups::Stage::clients);
}

}  // namespace leveret
