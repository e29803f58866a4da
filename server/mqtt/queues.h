#pragma once

#include <string>
#include <string_view>

#include "server/clients/host_access.h"
#include "server/mqtt/codec/reason.h"

// The queues of sessions and shared subscriptions.
namespace leveret::mqtt {

// RabbitMQ has this prefix too, so the permissions and policies that were written for it apply.
inline constexpr std::string_view session_queue_prefix = "mqtt-subscription-";
inline constexpr std::string_view shared_queue_prefix = "mqtt-shared-";

[[nodiscard]] inline std::string session_queue_name(const std::string& client_id) {
  return std::string(session_queue_prefix) + client_id;
}
[[nodiscard]] inline std::string shared_queue_name(const std::string& share) {
  return std::string(shared_queue_prefix) + share;
}

// Whether MQTT declared the queue, here or on the broker whose definitions were imported.
[[nodiscard]] bool is_mqtt_queue(const Queue& queue);
// Returns null unless there is such a queue that is not being removed.
[[nodiscard]] Queue* find_mqtt_queue(const VirtualHost& host, std::string_view name);
// Whether a queue of that name has yet to go, so that a declaration must wait.
[[nodiscard]] bool is_being_removed(const VirtualHost& host, std::string_view name);

// Checks that the user may declare, bind and consume from the queue.
[[nodiscard]] MaybeFailure authorize_queue(const HostAccess& access, std::string_view name);
// Finds the queue or makes it. One that is not durable is exclusive.
[[nodiscard]] MaybeFailure declare_queue(const HostAccess& access, std::string name, bool is_durable, Queue*& queue);

}  // namespace leveret::mqtt
