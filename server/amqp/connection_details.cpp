// What an operator is shown of an AMQP connection and its channels.

#include "server/amqp/connection.h"

namespace leveret {

ConnectionDetails Connection::details() const {
  const Tuning& tuning = handshake_.tuning();
  return {.protocol = context_.outbox.uses_old_dialect() ? "AMQP 0-8" : "AMQP 0-9-1",
          .is_waiting_to_publish = PublishGate::Waiter::is_linked(),
          .channel_max = tuning.channel_max,
          .frame_max = tuning.frame_max,
          .heartbeat = tuning.heartbeat};
}

std::optional<ChannelDetails> Connection::channel_details(std::uint16_t number) const {
  const Channel* channel = channels_.find(number);
  if (channel == nullptr) return std::nullopt;
  const Consuming& consuming = channel->consuming();
  const Publishing& publishing = channel->publishing();
  const std::optional<Confirms>& confirms = publishing.confirms();
  return ChannelDetails{.number = number,
                        .confirms = confirms.has_value(),
                        .is_transactional = publishing.is_transactional(),
                        .consumers = consuming.subscriptions().size(),
                        .prefetch_count = consuming.prefetch_count(),
                        .global_prefetch_count = consuming.global_prefetch_count(),
                        .unacknowledged = consuming.unacknowledged_count(),
                        .unconfirmed = confirms ? confirms->unconfirmed() : 0,
                        .uncommitted_messages = publishing.uncommitted_count(),
                        .uncommitted_acks = consuming.uncommitted_count(),
                        .traffic = channel->context().traffic().readings()};
}

std::vector<const Consumer*> Connection::channel_consumers(std::uint16_t number) const {
  const NameMap<SubscriptionPtr>& subscriptions = channels_.find(number)->consuming().subscriptions();
  std::vector<const Consumer*> consumers;
  consumers.reserve(subscriptions.size());
  for (const auto& [tag, subscription] : subscriptions) consumers.push_back(subscription.get());
  return consumers;
}

}  // namespace leveret
