#pragma once

#include <cstdint>
#include <string_view>

namespace leveret {

struct Binding;
class Broker;
class Exchange;
struct Policy;
class Queue;
class VirtualHost;

}  // namespace leveret

// The events of virtual hosts and what is in them, with RabbitMQ's keys and headers.
namespace leveret::events {

// `change` is created, updated, down or deleted.
void host_changed(const VirtualHost& host, std::string_view change);
void host_limits_changed(const VirtualHost& host);
void host_limits_cleared(const VirtualHost& host);
void policy_set(const VirtualHost& host, const Policy& policy);
void policy_cleared(const VirtualHost& host, const Policy& policy);
// `change` is set or cleared.
void parameter_changed(Broker& broker, std::string_view host, std::string_view component, std::string_view name,
                       std::string_view change);

void exchange_created(const Exchange& exchange);
void exchange_deleted(const Exchange& exchange);
void queue_created(const Queue& queue);
void queue_deleted(const Queue& queue);
void queue_policy_changed(const Queue& queue);
void binding_created(const Binding& binding);
void binding_deleted(const Binding& binding);

// RabbitMQ has no events for these. `action` is what an operator did, such as "purged", to `messages` messages.
void queue_action(const Queue& queue, std::string_view action, std::uint64_t messages);
// `change` is set or deleted.
void value_changed(const Exchange& cache, std::string_view key, std::string_view change);
// With `part`, only the keys that contain it were purged.
void exchange_purged(const Exchange& exchange, std::string_view pattern, std::string_view part = {});

}  // namespace leveret::events
