#include "server/clients/publish_batch.h"

#include <utility>

namespace leveret {

// After one message that cannot start a batch, no other is tried, so that other traffic does not pay for the checks.
bool PublishBatch::start(Exchange& exchange, std::string_view key, const Message& message) {
  constexpr std::size_t most_copies = 4096;
  flush();
  exchange_ = &exchange;
  route_ = find_route(key, message);
  is_on_ = route_ != nullptr &&
           std::ranges::all_of(route_->queues, [](Queue* queue) { return queue->straight_consumer() != nullptr; });
  if (is_on_) most_messages_ = std::clamp<std::size_t>(most_copies / route_->queues.size(), 1, capacity);
  return is_on_;
}

void PublishBatch::deliver() {
  VirtualHost& host = traffic_.host();
  const Operation operation(host.broker().scheduler());
  for (const MessagePtr& message : messages_)
    host.broker().statistics().published_body_bytes.record(message->body_size());
  host.router().publish_all(*exchange_, route_->queues, {messages_.data(), messages_.size()},
                            std::exchange(matches_, 0), std::exchange(bytes_, 0));
  traffic_.count(Traffic::publish, messages_.size());
  messages_.clear();
}

}  // namespace leveret
