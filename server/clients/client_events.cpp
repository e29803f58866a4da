#include "server/clients/client_events.h"

#include "server/clients/client_connection.h"
#include "server/clients/client_consumer.h"
#include "server/topology/reply_address.h"

namespace leveret::events {
namespace {

using protocol::FieldWriter;

void write_socket(FieldWriter& out, const Client& client) {
  const Peer& peer = client.peer;
  out.name("host")
      .text(peer.local.host)
      .name("peer_host")
      .text(peer.remote.host)
      .name("peer_port")
      .int32(peer.remote.port);
  out.name("ssl").boolean(peer.uses_tls).name("auth_mechanism").text(client.mechanism);
}

void write_login(FieldWriter& out, const Client& client, std::string_view protocol, std::string_view user) {
  out.name("name").text(user).name("protocol").text(protocol);
  out.name("connection_name").text(client.peer.name()).name("connection_type").text("network");
  write_socket(out, client);
}

// RabbitMQ ties its events together by process ids. The names of connections and channels serve for that here.
void emit_connection(std::string_view key, const ClientConnection& connection) {
  const Client& client = connection.client();
  client.broker.events().emit(key, EventSink::Weight::routine, [&](FieldWriter& out) {
    const ConnectionDetails details = connection.details();
    out.name("name")
        .text(connection.name())
        .name("pid")
        .text(connection.name())
        .name("node")
        .text(client.broker.node_name());
    out.name("user").text(client.user->name).name("vhost").text(client.access->host().name());
    write_socket(out, client);
    out.name("port").int32(client.peer.local.port).name("type").text("network").name("protocol").text(details.protocol);
    out.name("timeout")
        .integer(details.heartbeat.count())
        .name("frame_max")
        .integer(static_cast<std::int64_t>(details.frame_max));
    out.name("channel_max").integer(static_cast<std::int64_t>(details.channel_max));
    out.name("connected_at")
        .integer(std::chrono::floor<Milliseconds>(connection.opened_at().time_since_epoch()).count());
    out.name("client_properties").table(client.properties.view());
  });
}

void emit_channel(std::string_view key, const Client& client, std::uint16_t number) {
  client.broker.events().emit(key, EventSink::Weight::routine, [&](FieldWriter& out) {
    const std::string name = channel_name(client.peer.name(), number);
    out.name("name")
        .text(name)
        .name("pid")
        .text(name)
        .name("connection")
        .text(client.peer.name())
        .name("number")
        .int32(number);
    out.name("user").text(client.user->name).name("vhost").text(client.access->host().name());
  });
}

void emit_consumer(std::string_view key, const Queue& queue, const Consumer& consumer) {
  if (is_reply_address(queue.name())) return;
  const VirtualHost& host = host_of(queue);
  host.broker().events().emit(key, EventSink::Weight::routine, [&](FieldWriter& out) {
    const ConsumerDetails details = consumer.details();
    out.name("consumer_tag").text(details.tag).name("queue").text(queue.name()).name("vhost").text(host.name());
    out.name("channel").text(channel_name(details.connection, details.channel));
    out.name("exclusive").boolean(consumer.is_exclusive()).name("ack_required").boolean(consumer.acknowledges());
    out.name("prefetch_count").int32(details.prefetch_count).name("arguments").table(details.arguments);
  });
}

}  // namespace

void login_succeeded(Client& client, std::string_view protocol) {
  const EventSink::ActorScope acting(client.broker.events(), client.actor);
  client.broker.events().emit("user.authentication.success", EventSink::Weight::change,
                              [&](FieldWriter& out) { write_login(out, client, protocol, client.user->name); });
}

void login_failed(Client& client, std::string_view protocol, std::string_view user, std::string_view cause) {
  const log::Actor actor{std::string(user), client.peer.address};
  const EventSink::ActorScope acting(client.broker.events(), actor);
  client.broker.events().emit("user.authentication.failure", EventSink::Weight::change, [&](FieldWriter& out) {
    write_login(out, client, protocol, user);
    out.name("error").text(cause);
  });
}

void connection_created(const ClientConnection& connection) { emit_connection("connection.created", connection); }
void connection_closed(const ClientConnection& connection) { emit_connection("connection.closed", connection); }
void channel_created(const Client& client, std::uint16_t number) { emit_channel("channel.created", client, number); }
void channel_closed(const Client& client, std::uint16_t number) { emit_channel("channel.closed", client, number); }
void consumer_created(const ClientConsumer& consumer) { emit_consumer("consumer.created", consumer.queue(), consumer); }
void consumer_deleted(const ClientConsumer& consumer) { emit_consumer("consumer.deleted", consumer.queue(), consumer); }

}  // namespace leveret::events
