#pragma once

#include <cstdint>
#include <string_view>

namespace leveret {

struct Client;
class ClientConnection;
class ClientConsumer;

}  // namespace leveret

// The events of clients of any protocol, with RabbitMQ's keys and headers.
namespace leveret::events {

void login_succeeded(Client& client, std::string_view protocol);
// `user` is empty if no user has the name that the client gave, since that may be a password.
void login_failed(Client& client, std::string_view protocol, std::string_view user, std::string_view cause);

void connection_created(const ClientConnection& connection);
void connection_closed(const ClientConnection& connection);
void channel_created(const Client& client, std::uint16_t number);
void channel_closed(const Client& client, std::uint16_t number);
void consumer_created(const ClientConsumer& consumer);
void consumer_deleted(const ClientConsumer& consumer);

}  // namespace leveret::events
