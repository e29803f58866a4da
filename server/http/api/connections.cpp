#include <boost/algorithm/string/predicate.hpp>

#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
#include "server/http/totals.h"
#include "server/topology/reply_address.h"

namespace leveret::http {
namespace {

std::string_view state_of(const Call& call, const ConnectionDetails& connection) {
  if (!connection.is_waiting_to_publish) return "running";
  return call.broker().gate().alarm_reason().empty() ? "flow" : "blocked";
}

// Whether the user may see the connection, and it matches what the path asks for.
bool is_listed(const Call& call, const ClientConnection& connection) {
  const Client& client = connection.client();
  const Target& path = call.target;
  return (call.is_monitor() || client.user == call.user) &&
         (!path.has("vhost") || client.access->host().name() == path["vhost"]) &&
         (!path.has("user") || client.user->name == path["user"]) &&
         (!path.has("connection") || connection.name() == path["connection"]);
}

bool matches_search(const Call& call, const TextFilter& search, const ClientConnection& connection) {
  const Client& client = connection.client();
  const std::optional<std::string> protocol = call.target.query("protocol");
  return query_allows(call, "user", client.user->name) &&
         (!protocol || boost::icontains(connection.details().protocol, *protocol)) &&
         search.passes_any({connection.name(), client.user->name, client.given_name(),
                            client.properties.view()["product"].as_text().value_or("")});
}

std::uint64_t unacknowledged_of(const ClientConnection& connection) {
  std::uint64_t count = connection.details().unacknowledged;
  for (const std::uint16_t number : connection.channel_numbers()) {
    if (const auto channel = connection.channel_details(number)) count += channel->unacknowledged;
  }
  return count;
}

// Returns at least one connection, newest first. Only the newest can still have a client at its other end.
std::vector<ClientConnection*> connections_named(const Call& call, const std::string& name, bool may_be_anyones) {
  const auto& open = call.node.connections.all();
  std::vector<ClientConnection*> named;
  for (auto next = open.lower_bound({name, 0}); next != open.end() && next->first.first == name; ++next) {
    named.insert(named.begin(), next->second);
  }
  if (named.empty()) throw not_found();
  if (!may_be_anyones)
    std::erase_if(named, [&](const ClientConnection* one) { return one->client().user != call.user; });
  if (named.empty()) throw not_authorised("User not authorised to access object");
  return named;
}

json::object connection_json(const Call& call, const ClientConnection& connection) {
  const Client& client = connection.client();
  const Peer& peer = client.peer;
  const ConnectionDetails details = connection.details();
  json::object object{{"name", connection.name()},
                      {"node", call.node.name},
                      {"vhost", client.access->host().name()},
                      {"user", client.user->name},
                      {"user_who_performed_action", client.user->name},
                      {"type", "network"},
                      {"state", state_of(call, details)},
                      {"protocol", details.protocol},
                      {"auth_mechanism", client.mechanism},
                      {"ssl", peer.uses_tls},
                      {"host", peer.local.host},
                      {"port", peer.local.port},
                      {"peer_host", peer.remote.host},
                      {"peer_port", peer.remote.port},
                      {"connected_at", to_json(connection.opened_at())},
                      {"channels", connection.channel_numbers().size()},
                      {"messages_unacknowledged", unacknowledged_of(connection)},
                      {"channel_max", details.channel_max},
                      {"frame_max", details.frame_max},
                      {"timeout", details.heartbeat.count()},
                      {"client_properties", to_json(client.properties.view())}};
  if (!client.given_name().empty()) object["user_provided_name"] = client.given_name();
  add_reading(object, "recv_oct", connection.bytes_received().read(call.now()));
  add_reading(object, "send_oct", connection.bytes_sent().read(call.now()));
  return object;
}

json::object channel_json(const Call& call, const ClientConnection& connection, const ChannelDetails& channel) {
  const Client& client = connection.client();
  const std::string& name = connection.name();

  return {{"name", channel_name(name, channel.number)},
          {"number", channel.number},
          {"node", call.node.name},
          {"vhost", client.access->host().name()},
          {"user", client.user->name},
          {"user_who_performed_action", client.user->name},
          {"state", "running"},
          {"connection_details",
           {{"name", name}, {"peer_host", client.peer.remote.host}, {"peer_port", client.peer.remote.port}}},
          {"client_name", text_or_null(client.given_name())},
          {"confirm", channel.confirms},
          {"transactional", channel.is_transactional},
          {"consumer_count", channel.consumers},
          {"prefetch_count", channel.prefetch_count},
          {"global_prefetch_count", channel.global_prefetch_count},
          {"messages_unacknowledged", channel.unacknowledged},
          {"messages_unconfirmed", channel.unconfirmed},
          {"messages_uncommitted", channel.uncommitted_messages},
          {"acks_uncommitted", channel.uncommitted_acks},
          {"message_stats", message_stats(channel.traffic)}};
}

}  // namespace

json::object consumer_json(const Call& call, const Consumer& consumer) {
  const ConsumerDetails details = consumer.details();
  const Queue& queue = details.queue;
  const bool is_active = queue.consumers().is_active(consumer);
  const char* status_if_active = queue.settings().single_active_consumer ? "single_active" : "up";
  json::object object{{"consumer_tag", details.tag},
                      {"queue", {{"name", queue.name()}, {"vhost", host_of(queue).name()}}},
                      {"client_name", text_or_null(details.client_name)},
                      {"ack_required", consumer.acknowledges()},
                      {"exclusive", consumer.is_exclusive()},
                      {"prefetch_count", details.prefetch_count},
                      {"active", is_active},
                      {"activity_status", is_active ? status_if_active : "waiting"},
                      {"arguments", to_json(details.arguments)},
                      {"channel_details",
                       {{"connection_name", details.connection},
                        {"name", channel_name(details.connection, details.channel)},
                        {"node", call.node.name},
                        {"number", details.channel},
                        {"peer_host", details.peer_host},
                        {"peer_port", details.peer_port},
                        {"user", details.user}}}};
  if (details.channel != 0) object["messages_unacknowledged"] = details.unacknowledged;
  if (const Stream* stream = queue.stream()) object["offset"] = stream->offset_of(consumer);
  object["consumer_timeout"] = details.timeout != Milliseconds::max() ? details.timeout.count() : 0;
  return object;
}

Task list_connections(Call& call) {
  if (call.target.has("vhost")) std::ignore = call.host();
  Listing listing(call);
  const TextFilter search(call, "search");
  co_await each_connection(call, [&](const ClientConnection& connection) {
    if (!is_listed(call, connection)) return;
    if (!matches_search(call, search, connection)) return listing.count_unshown(false);
    listing.add(connection.name(), [&] { return connection_json(call, connection); });
  });
  co_await listing.finish();
}

void show_connection(Call& call) {
  const ClientConnection& newest = *connections_named(call, call.target["connection"], call.is_monitor()).front();
  reply_with_columns(call, connection_json(call, newest));
}

Task close_connection(Call& call) {
  const std::string_view given = call.request["X-Reason"];
  const std::string_view reason = given.empty() ? "Closed via management plugin" : given;
  const Target& path = call.target;
  if (path.has("connection")) {
    for (ClientConnection* named : connections_named(call, path["connection"], call.is_administrator())) {
      named->shut_down(reason);
    }
  } else {
    co_await close_connections_where(call, reason,
                                     [&](const Client& client) { return client.user->name == path["user"]; });
  }
}

// The second pass does not pause, and closes the connections that opened during the first.
Task close_connections_where(Call& call, std::string_view reason, std::function<bool(const Client&)> is_chosen) {
  const auto& open = call.node.connections.all();
  for (const bool may_pause : {true, false}) {
    for (auto next = open.begin(); next != open.end();) {
      if (ClientConnection& connection = *(next++)->second; is_chosen(connection.client()))
        connection.shut_down(reason);
      if (!may_pause || next == open.end() || !call.is_turn_over()) continue;
      const ConnectionRegistry::Key place = next->first;
      co_await call.pause();
      next = open.lower_bound(place);
    }
  }
}

Task list_channels(Call& call) {
  if (call.target.has("vhost")) std::ignore = call.host();
  if (call.target.has("connection")) connections_named(call, call.target["connection"], call.is_monitor());
  Listing listing(call);
  const TextFilter search(call, "search");
  co_await each_channel(call, [&](const ClientConnection& connection, const ChannelDetails& channel) {
    if (!is_listed(call, connection)) return;
    if (!matches_search(call, search, connection)) return listing.count_unshown(false);
    listing.add(channel_name(connection.name(), channel.number),
                [&] { return channel_json(call, connection, channel); });
  });
  co_await listing.finish();
}

void show_channel(Call& call) {
  const std::string& name = call.target["channel"];
  for (const ClientConnection* connection :
       connections_named(call, name.substr(0, name.rfind(" (")), call.is_monitor())) {
    for (const std::uint16_t number : connection->channel_numbers()) {
      const std::optional<ChannelDetails> channel = connection->channel_details(number);
      if (!channel || channel_name(connection->name(), number) != name) continue;
      json::object object = channel_json(call, *connection, *channel);
      json::array& consumers = object["consumer_details"].emplace_array();
      for (const Consumer* consumer : connection->channel_consumers(number)) {
        if (!is_reply_address(consumer->details().queue.name())) consumers.emplace_back(consumer_json(call, *consumer));
      }
      return reply_with_columns(call, std::move(object));
    }
  }
  throw not_found();
}

Task list_consumers(Call& call) {
  const Names hosts = call.is_monitor() && call.target.has("vhost")
                          ? Names(1, found(call.broker().find_host(call.target["vhost"])).name())
                          : call.host_names();
  Listing listing(call);
  const TextFilter search(call, "search");
  co_await each_queue(call, hosts, [&](Queue& queue) {
    for (const Consumer& consumer : queue.consumers().all()) {
      const ConsumerDetails details = consumer.details();
      if (query_allows(call, "connection", details.connection) &&
          search.passes_any({queue.name(), details.tag, details.connection, details.user, details.client_name})) {
        listing.add(queue.name(), [&] { return consumer_json(call, consumer); });
      } else {
        listing.count_unshown(false);
      }
    }
  });
  co_await listing.finish();
}

}  // namespace leveret::http
