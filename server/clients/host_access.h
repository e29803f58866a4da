#pragma once

#include <memory>
#include <span>

#include "protocol/error.h"
#include "server/access/users.h"
#include "server/broker/virtual_host.h"

namespace leveret {

// What one user may do in one virtual host, whether over AMQP or HTTP. Checks come in RabbitMQ's order, and errors in
// its words.
class HostAccess {
 public:
  // `exclusive_queues` are those of the user's connection, or null if there is no connection. `client_id` is what
  // {client_id} stands for in a topic permission, and is empty if the protocol has none.
  HostAccess(VirtualHost& host, std::shared_ptr<const User> user, std::shared_ptr<Permissions> permissions,
             QueueOwner* exclusive_queues, std::string client_id = {})
      : host_(&host),
        user_(std::move(user)),
        permissions_(std::move(permissions)),
        exclusive_queues_(exclusive_queues),
        client_id_(std::move(client_id)) {}

  [[nodiscard]] VirtualHost& host() const { return *host_; }
  [[nodiscard]] const User& user() const { return *user_; }

  [[nodiscard]] protocol::MaybeError authorize_queue(Right right, std::string_view name) const {
    return authorize(right, "queue", name);
  }
  [[nodiscard]] protocol::MaybeError authorize_exchange(Right right, std::string_view name) const {
    return authorize(right, "exchange", name.empty() ? "amq.default" : name);
  }
  // Checks that the user may make or remove this binding.
  [[nodiscard]] protocol::MaybeError authorize_binding(std::string_view source, Destination::Kind kind,
                                                       std::string_view destination) const;

  // These apply topic permissions; see topic_access.cpp.
  [[nodiscard]] bool has_topic_permissions() const { return !user_->topic_permissions.empty(); }
  // Returns null if the user may use any key on the exchange.
  [[nodiscard]] const TopicPermission* topic_permission(const Exchange& exchange) const;
  [[nodiscard]] protocol::MaybeError authorize_key(Right right, const Exchange& exchange, std::string_view key) const;
  [[nodiscard]] protocol::MaybeError authorize_writes(const Exchange& exchange,
                                                      std::span<const std::string_view> keys) const;
  // Checks that the user may make a binding with this key.
  [[nodiscard]] protocol::MaybeError authorize_new_binding(const Exchange& source, const Destination& destination,
                                                           std::string_view key) const;
  // Checks that the user may have the broker pass messages to an exchange, with `key` or with whatever keys they have.
  [[nodiscard]] protocol::MaybeError authorize_forwarding(std::string_view exchange,
                                                          std::optional<std::string_view> key = {}) const;

  // Whether the user could put a message into the queue anyway, through the default exchange or a binding.
  [[nodiscard]] bool may_have_replies_sent_to(std::string_view queue) const {
    return permissions_->allows(Right::write, "amq.default") || permissions_->allows(Right::write, queue);
  }
  // Refuses a queue that is exclusive to another connection.
  [[nodiscard]] protocol::MaybeError check_owner(const Queue& queue) const;

  // Returns null if the queue does not exist, or is a direct-reply queue, which clients may not name.
  [[nodiscard]] Queue* look_up_queue(std::string_view name) const;
  // The find functions treat a queue or exchange that is being deleted as not found.
  [[nodiscard]] protocol::MaybeError find_queue(std::string_view name, Queue*& queue) const;
  [[nodiscard]] protocol::MaybeError find_queue_for(Right right, std::string_view name, Queue*& queue) const;
  [[nodiscard]] protocol::MaybeError find_exchange(std::string_view name, Exchange*& exchange) const;
  [[nodiscard]] protocol::MaybeError find_exchange_to_publish(std::string_view name, Exchange*& exchange) const {
    exchange = host_->find_exchange(name);
    if (exchange != nullptr && permissions_->is_known_writable(exchange->id())) [[likely]] {
      return std::nullopt;
    }
    return check_publishing(name);
  }

  // If the definition's name is empty, the broker generates a name.
  [[nodiscard]] protocol::MaybeError declare_queue(QueueDefinition definition, Queue*& queue) const;
  // Adds a queue within the virtual host's limit, and checks no permission. Requires a valid definition and a free
  // name.
  [[nodiscard]] protocol::MaybeError add_queue(QueueDefinition definition, Queue*& queue) const;
  [[nodiscard]] protocol::MaybeError declare_exchange(ExchangeDefinition definition, Exchange*& exchange) const;
  // Deleting a queue or exchange that does not exist is not an error.
  [[nodiscard]] protocol::MaybeError delete_queue(std::string_view name, bool if_unused, bool if_empty) const;
  [[nodiscard]] protocol::MaybeError delete_exchange(std::string_view name, bool if_unused) const;

  [[nodiscard]] static protocol::MaybeError refuse_default(std::string_view exchange);

 private:
  [[nodiscard]] protocol::MaybeError authorize(Right right, std::string_view kind, std::string_view name) const;
  [[nodiscard]] protocol::MaybeError check_publishing(std::string_view exchange_name) const;
  [[nodiscard]] protocol::ProtocolError locked(const Queue& queue) const;

  VirtualHost* host_;
  std::shared_ptr<const User> user_;
  std::shared_ptr<Permissions> permissions_;
  QueueOwner* exclusive_queues_;
  std::string client_id_;
  mutable TopicPermissions::mapped_type for_this_client_;  // The user's permissions that name {client_id}, expanded.
};

}  // namespace leveret
