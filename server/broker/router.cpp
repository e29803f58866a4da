#include "server/broker/router.h"

#include <algorithm>
#include <cassert>

#include "server/broker/annotations.h"
#include "server/broker/services.h"
#include "server/broker/virtual_host.h"

namespace leveret {
namespace {

constexpr std::size_t bytes_per_unit_of_work = 4096;

bool has_died_in(const Message& message, const Queue& queue) {
  if (message.annotations().empty()) return false;
  bool found = false;
  for (const protocol::FieldValue& name : annotation::list(message, annotation::died_in))
    found |= name.payload == queue.name();
  return found;
}

}  // namespace

PublishResult Router::publish(Destination& start, const MessagePtr& message, Exchange* from) {
  PublishResult result;
  find_queues(start, message, from, result);
  fill_queues(message, result);
  return result;
}

PublishResult Router::publish_to_all_or_none(Exchange& start, const MessagePtr& message) {
  PublishResult result;
  find_queues(start, message, nullptr, result);
  result.refused = std::ranges::any_of(queues_, [&](const Queue* queue) { return queue->refuses(*message); });
  if (result.refused) queues_.clear();
  fill_queues(message, result);
  return result;
}

void Router::find_queues(Destination& start, const MessagePtr& message, Exchange* from, PublishResult& result) {
  assert(keys_.empty());
  ++pass_;
  if (from != nullptr) std::ignore = from->visit(pass_);
  collect_keys(*message);
  reach(&start);
  while (!exchanges_.empty()) {
    Exchange& exchange = *exchanges_.back();
    exchanges_.pop_back();
    pass_through(exchange, message);
    result.needs_sync |= exchange.kept_messages().has_unwritten_changes();
    result.kept |= exchange.kept_messages().size() > 0;
  }
}

void Router::fill_queues(const MessagePtr& message, PublishResult& result) {
  for (Queue* queue : queues_) {
    if (has_died_in(*message, *queue)) continue;
    result.routed = true;
    result.refused |= !queue->enqueue(message);
    result.needs_sync |= queue->stores(*message);
  }
  host_.services().work_done += (1 + queues_.size()) * (1 + message->image().size() / bytes_per_unit_of_work);
  queues_.clear();
  keys_.clear();
}

void Router::collect_keys(const Message& message) {
  keys_.push_back(message.routing_key());
  if (message.annotations().empty()) return;
  for (const std::string_view name : {annotation::cc, annotation::bcc}) {
    for (const protocol::FieldValue& key : annotation::list(message, name)) keys_.push_back(key.payload);
  }
}

void Router::pass_through(Exchange& exchange, const MessagePtr& message) {
  if (exchange.is_default()) {
    for (const std::string_view key : keys_) reach(host_.find_queue(key));
    return;
  }
  bool matched = false;
  for (const std::string_view key : keys_) {
    matches_.clear();
    exchange.type().on_message(key, message);
    exchange.type().route(key, *message, matches_);
    for (const Binding* binding : matches_) reach(&binding->destination);
    matched |= !matches_.empty();
  }
  if (const auto& alternate = exchange.alternate(); alternate && !matched) reach(host_.find_exchange(*alternate));
}

void Router::reach(Destination* destination) {
  if (destination == nullptr || !destination->visit(pass_)) return;
  if (destination->kind() == Destination::Kind::queue) {
    queues_.push_back(static_cast<Queue*>(destination));
  } else {
    exchanges_.push_back(static_cast<Exchange*>(destination));
  }
}

}  // namespace leveret
