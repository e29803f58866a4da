#include "server/broker/quota.h"

#include <set>

#include "server/broker/virtual_host.h"

namespace leveret {

void Quota::set_limits(TenantLimits limits) {
  limits_ = std::move(limits);
  most_stored_bytes_ = limits_[TenantLimits::stored_bytes];
  most_cached_keys_ = limits_[TenantLimits::cached_keys];
}

std::uint64_t Quota::used(std::string_view limit) const {
  if (limit == TenantLimits::connections) return connections;
  if (limit == TenantLimits::queues) return queues;
  return limit == TenantLimits::cached_keys ? values.messages : stored_bytes();
}

protocol::MaybeError Quota::check_connection(std::string_view user) const {
  const std::uint64_t limit = limits_[TenantLimits::connections];
  if (connections < limit) return std::nullopt;
  return refuse(protocol::ReplyCode::not_allowed,
                "access to vhost '{}' refused for user '{}': connection limit ({}) is reached", host_.name(), user,
                limit);
}

protocol::MaybeError Quota::check_queue(std::string_view name) const {
  const std::uint64_t limit = limits_[TenantLimits::queues];
  if (queues < limit) return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed,
                "cannot declare queue '{}': queue limit in vhost '{}' ({}) is reached", name, host_.name(), limit);
}

// A delete goes on to the subscribers' queues, so only one that frees more than it brings is let through.
protocol::MaybeError Quota::check_bytes(Exchange& exchange, const Message& message) const {
  if (!is_out_of_bytes()) return std::nullopt;
  if (message.body_size() == 0 && exchange.type().only_removes(message) &&
      exchange.kept_messages().find(message.routing_key()) != nullptr)
    return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed, "cannot publish: {} limit in vhost '{}' ({}) is reached",
                TenantLimits::stored_bytes, host_.name(), most_stored_bytes_);
}

protocol::MaybeError Quota::check_keys(Exchange& exchange, const Message& message,
                                       std::span<const std::string_view> keys) const {
  const std::uint64_t room = most_cached_keys_ - std::min(values.messages, most_cached_keys_);
  if (keys.size() <= room || !exchange.keeps_values()) return std::nullopt;
  std::set<std::string_view> added;
  for (const std::string_view key : keys) {
    if (exchange.kept_messages().find(key) == nullptr) added.insert(key);
  }
  if (added.size() <= room || exchange.type().only_removes(message) || exchange.type().only_routes(message))
    return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed,
                "cannot add a key to exchange '{}': {} limit in vhost '{}' ({}) is reached", exchange.name(),
                TenantLimits::cached_keys, host_.name(), most_cached_keys_);
}

}  // namespace leveret
