// The parts of HostAccess that apply topic permissions.

#include "server/clients/host_access.h"

namespace leveret {

const TopicPermission* HostAccess::topic_permission(const Exchange& exchange) const {
  const TopicPermission* permission = user_->topic_permission(host_->name(), exchange.name());
  if (permission == nullptr || !exchange.type().has_topic_keys()) return nullptr;
  if (client_id_.empty() || !permission->names_client()) return permission;
  const auto known = for_this_client_.find(exchange.name());
  if (known != for_this_client_.end() && known->second.has_same_texts(*permission)) return &known->second;
  TopicPermission expanded(permission->text(Right::write), permission->text(Right::read),
                           {user_->name, host_->name(), client_id_});
  return &for_this_client_.insert_or_assign(exchange.name(), std::move(expanded)).first->second;
}

protocol::MaybeError HostAccess::authorize_key(Right right, const Exchange& exchange, std::string_view key) const {
  const TopicPermission* permission = topic_permission(exchange);
  if (permission == nullptr || permission->allows(right, key)) return std::nullopt;
  return refuse(protocol::ReplyCode::access_refused, "{} access to topic '{}' in {} refused for user '{}'",
                right_names.at(static_cast<std::size_t>(right)), key, exchange.subject(), user_->name);
}

protocol::MaybeError HostAccess::authorize_writes(const Exchange& exchange,
                                                  std::span<const std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (auto error = authorize_key(Right::write, exchange, key)) return error;
  }
  return std::nullopt;
}

protocol::MaybeError HostAccess::authorize_new_binding(const Exchange& source, const Destination& destination,
                                                       std::string_view key) const {
  if (auto error = authorize_key(Right::read, source, key)) return error;
  return destination.kind() == Destination::Kind::exchange ? authorize_forwarding(destination.name()) : std::nullopt;
}

// A delayed or dead-lettered message has no publisher to check, so a user who may write only some of a cache's keys may
// not build a way into it. RabbitMQ allows such a way into a topic exchange, where nothing is overwritten.
protocol::MaybeError HostAccess::authorize_forwarding(std::string_view exchange,
                                                      std::optional<std::string_view> key) const {
  if (!has_topic_permissions()) return std::nullopt;
  const auto authorize_cache = [&](std::string_view cache) -> protocol::MaybeError {
    const TopicPermission* permission = user_->topic_permission(host_->name(), cache);
    if (permission == nullptr || (key ? permission->allows(Right::write, *key) : permission->allows_all(Right::write)))
      return std::nullopt;
    return refuse(protocol::ReplyCode::access_refused, "write access to topic '{}' in {} refused for user '{}'",
                  key.value_or("#"), host_->describe("exchange", cache), user_->name);
  };
  const Exchange* target = host_->find_exchange(exchange);
  // An exchange that does not exist may yet be declared as a cache.
  if (target == nullptr) return authorize_cache(exchange);
  protocol::MaybeError error;
  target->for_each_reachable([&](const Exchange& reached) {
    if (reached.keeps_values()) error = authorize_cache(reached.name());
    return !error;
  });
  return error;
}

}  // namespace leveret
