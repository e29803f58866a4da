#pragma once

#include <memory>

#include "protocol/error.h"
#include "server/access/users.h"
#include "server/broker/virtual_host.h"

namespace leveret {

// What one user may do in one virtual host, whether over AMQP or HTTP. Checks come in RabbitMQ's order, and errors in
// its words.
class HostAccess {
 public:
  // `exclusive_queues` are those of the user's connection, or null if there is no connection.
  HostAccess(VirtualHost& host, std::shared_ptr<const User> user, std::shared_ptr<Permissions> permissions,
             QueueOwner* exclusive_queues)
      : host_(&host),
        user_(std::move(user)),
        permissions_(std::move(permissions)),
        exclusive_queues_(exclusive_queues) {}

  [[nodiscard]] VirtualHost& host() const { return *host_; }

  [[nodiscard]] protocol::MaybeError authorize_queue(Right right, std::string_view name) const {
    return authorize(right, "queue", name);
  }
  [[nodiscard]] protocol::MaybeError authorize_exchange(Right right, std::string_view name) const {
    return authorize(right, "exchange", name.empty() ? "amq.default" : name);
  }
  // For making or removing a binding.
  [[nodiscard]] protocol::MaybeError authorize_binding(std::string_view source, Destination::Kind kind,
                                                       std::string_view destination) const;
  // Refuses a queue that is exclusive to another connection.
  [[nodiscard]] protocol::MaybeError check_owner(const Queue& queue) const;

  // Null if there is none that clients may name.
  [[nodiscard]] Queue* look_up_queue(std::string_view name) const;
  // To these, one that is being deleted has gone.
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

  // A queue with an empty name is given one.
  [[nodiscard]] protocol::MaybeError declare_queue(QueueDefinition definition, Queue*& queue) const;
  [[nodiscard]] protocol::MaybeError declare_exchange(ExchangeDefinition definition, Exchange*& exchange) const;
  // It is no error if there is none.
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
};

}  // namespace leveret
