#include "server/mqtt/queues.h"

namespace leveret::mqtt {

bool is_mqtt_queue(const Queue& queue) {
  const QueueSettings& settings = queue.settings();
  return queue.definition().arguments.view().find("x-mqtt") && !settings.is_stream && !settings.conflates;
}

Queue* find_mqtt_queue(const VirtualHost& host, std::string_view name) {
  Queue* queue = host.find_queue(name);
  return queue != nullptr && !queue->is_being_removed() && is_mqtt_queue(*queue) ? queue : nullptr;
}

bool is_being_removed(const VirtualHost& host, std::string_view name) {
  const Queue* queue = host.find_queue(name);
  return queue != nullptr && queue->is_being_removed();
}

MaybeFailure authorize_queue(const HostAccess& access, std::string_view name) {
  for (const Right right : {Right::configure, Right::write, Right::read}) {
    if (const auto error = access.authorize_queue(right, name)) return failure_of(*error);
  }
  return std::nullopt;
}

// The type is stated because a virtual host's default type may have a delivery limit.
MaybeFailure declare_queue(const HostAccess& access, std::string name, bool is_durable, Queue*& queue) {
  if (auto refusal = authorize_queue(access, name)) return refusal;
  const VirtualHost& host = access.host();
  const Queue* existing = host.find_queue(name);
  if (existing != nullptr && !is_mqtt_queue(*existing))
    return failure(Reason::implementation_specific_error, "{} is not MQTT's", host.describe("queue", name));
  auto arguments = protocol::Table::build([](protocol::FieldWriter& out) {
    out.name("x-mqtt").boolean(true).name("x-queue-type").text("classic").name("x-whole-values").boolean(true);
  });
  const auto error = access.declare_queue(
      {.name = std::move(name), .durable = is_durable, .arguments = std::move(arguments), .exclusive = !is_durable},
      queue);
  if (!error) return std::nullopt;
  return failure_of(*error, existing == nullptr ? Reason::quota_exceeded : Reason::implementation_specific_error);
}

}  // namespace leveret::mqtt
