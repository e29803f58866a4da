#include "server/mqtt/handshake.h"

#include "server/base/log.h"
#include "server/base/random.h"
#include "server/mqtt/publishing.h"
#include "server/mqtt/queues.h"
#include "server/mqtt/subscribing.h"
#include "server/mqtt/topics.h"

namespace leveret::mqtt {
namespace {

constexpr std::size_t longest_client_id = protocol::max_short_string - session_queue_prefix.size();

void take_over(const Session* session) {
  if (SessionClient* client = session != nullptr ? session->client() : nullptr)
    client->close({Reason::session_taken_over, "another connection has the same client identifier"});
}

Queue* find_durable_queue(const VirtualHost& host, std::string_view name) {
  Queue* queue = find_mqtt_queue(host, name);
  return queue != nullptr && queue->is_stored() ? queue : nullptr;
}

}  // namespace

MaybeFailure Handshake::handle(const Packet& packet) {
  Request request;
  if (auto refusal = read(packet, request)) return refusal;
  if (auto refusal = log_in(request); refusal || !connection_.user) return refusal;
  // Clients whose CONNACK waits for a failing disk try again and again, and each attempt would add its record.
  if (const PublishGate& gate = connection_.broker.gate();
      gate.is_flooded() && (request.connect.will || request.expiry_seconds > 0)) {
    if (gate.alarm_reason().empty()) return std::nullopt;
    return failure(Reason::quota_exceeded, "its session cannot be stored: {}", gate.alarm_reason());
  }
  const EventSink::ActorScope acting(connection_.broker.events(), connection_.actor);
  if (auto refusal = open_host(request)) return refusal;
  if (auto refusal = read_will(request)) return refusal;
  if (auto refusal = authorize_takeover(request)) return refusal;
  return open_session(request);
}

void Handshake::refuse(const Failure& why) {
  if (knows_version_) write_refusal(connection_.outbox.back(), connection_.dialect, why);
}

MaybeFailure Handshake::read(const Packet& packet, Request& request) {
  Connect& connect = request.connect;
  MaybeFailure refusal = connect.read(packet);
  knows_version_ = connect.version.has_value();
  connection_.dialect = {connect.version.value_or(Version::v3_1_1),
                         connect.properties.number(PropertyId::maximum_packet_size).value_or(UINT32_MAX)};
  if (refusal) return refusal;

  const bool is_v5 = connect.version == Version::v5;
  if (connect.properties.has(PropertyId::authentication_method))
    return failure(Reason::bad_authentication_method, "enhanced authentication is not supported");
  if (connect.client_id.size() > longest_client_id) {
    return failure(Reason::client_identifier_not_valid, "the client identifier is longer than the limit of {} bytes",
                   longest_client_id);
  }
  if (connect.client_id.empty() && !connect.clean_start && !is_v5)
    return failure(Reason::client_identifier_not_valid, "a persistent session needs a client identifier");
  request.client_id = connect.client_id.empty() ? generate_name("auto-") : connect.client_id;
  request.queue_name = session_queue_name(request.client_id);
  request.expiry_seconds = connect.properties.number(PropertyId::session_expiry)
                               .value_or(is_v5 || connect.clean_start ? 0 : Session::never_expires);
  connection_.asked_for_expiry = request.expiry_seconds > 0;
  connection_.keep_alive = std::chrono::seconds(connect.keep_alive);
  connection_.receive_maximum =
      static_cast<std::uint16_t>(connect.properties.number(PropertyId::receive_maximum).value_or(UINT16_MAX));
  return std::nullopt;
}

MaybeFailure Handshake::log_in(Request& request) {
  const Users& users = connection_.broker.users();
  const Service::Settings& settings = connection_.service.settings();
  Credentials credentials;
  request.host_name = "/";
  if (const std::string_view name = request.connect.user_name.value_or(""); !name.empty()) {
    const std::size_t colon = users.find(name) ? std::string_view::npos : name.rfind(':');
    if (colon != std::string_view::npos) request.host_name = name.substr(0, colon);
    credentials = {std::string(name.substr(colon + 1)), request.connect.password.value_or("")};
    connection_.mechanism = "PLAIN";
  } else if (std::string certified = connection_.transport.certificate_name(); users.find(certified)) {
    credentials.user = std::move(certified);
    connection_.mechanism = "EXTERNAL";
  } else if (!settings.anonymous_user.empty()) {
    credentials.user = settings.anonymous_user;
    connection_.mechanism = "ANONYMOUS";
  } else {
    return failure(Reason::not_authorized, "a user name is needed");
  }
  if (connection_.user) return std::nullopt;

  const TimePoint now = connection_.broker.now();
  const std::optional<TimePoint> turn = login_.take_turn(credentials.user, now);
  if (!turn) return failure(Reason::connection_rate_exceeded, "too many logins from this address have failed");
  if (*turn > now) {
    connection_.held_until = *turn;
    return std::nullopt;
  }
  const SignInResult result = leveret::log_in(connection_, login_, credentials, connection_.protocol());
  if (result.user) return std::nullopt;
  if (result.is_remote_guest) return failure(Reason::not_authorized, "user 'guest' can only connect via localhost");
  return failure(credentials.password ? Reason::bad_user_name_or_password : Reason::not_authorized, "login refused");
}

// A device that comes back before its old connection is known to be dead must not be refused for that one's sake.
MaybeFailure Handshake::open_host(const Request& request) {
  const VirtualHost* host = connection_.broker.find_host(request.host_name);
  const bool may_enter = host != nullptr && connection_.user->permissions.contains(request.host_name);
  const Session* session = may_enter ? connection_.service.find(*host, request.client_id) : nullptr;
  if (session != nullptr && session->user_name() == connection_.user->name) take_over(session);
  if (const auto error = open_virtual_host(connection_, request.host_name, word_of(request.client_id)))
    return failure_of(*error, may_enter ? Reason::quota_exceeded : Reason::not_authorized);
  return std::nullopt;
}

MaybeFailure Handshake::read_will(Request& request) {
  const HostAccess& access = *connection_.access;
  Exchange* exchange = &connection_.service.exchange_in(access.host());
  const std::optional<Publish>& will = request.connect.will;
  if (!will) return std::nullopt;
  if (const std::size_t limit = largest_publish(connection_.broker.limits()); will->payload.size() > limit)
    return failure(Reason::packet_too_large, "a will of {} bytes is larger than the limit of {}", will->payload.size(),
                   limit);
  NameBuffer buffer;
  std::string_view key;
  if (auto refusal = key_of(will->topic, buffer, key)) return refusal;
  if (auto refusal = check_retain(*will, *exchange, connection_.dialect.version)) return refusal;
  if (const auto error = access.find_exchange_to_publish(exchange->name(), exchange)) return failure_of(*error);
  if (const auto error = access.authorize_key(Right::write, *exchange, key)) return failure_of(*error);
  request.will.delay = std::chrono::seconds(will->properties.number(PropertyId::will_delay).value_or(0));
  return connection_.service.maker().make(*will, {exchange->name(), key}, request.will.message);
}

// Another user's session is ended only by one who could delete its queue, and resumed only by one who could have made
// every one of its subscriptions.
MaybeFailure Handshake::authorize_takeover(const Request& request) const {
  const Session* session = connection_.service.find(connection_.access->host(), request.client_id);
  if (session == nullptr || session->user_name() == connection_.user->name) return std::nullopt;
  MaybeFailure refusal = Failure{Reason::not_authorized, "another user has a session with this client identifier"};
  if (authorize_queue(*connection_.access, request.queue_name)) return refusal;
  if (request.connect.clean_start || !session->is_persistent()) return std::nullopt;
  std::vector<Filter> filters;
  for (const Binding* binding : subscriptions_of(*session->queue(), connection_.service))
    filters.push_back({binding->key});
  for (const auto& [share, options] : session->shares()) std::ignore = filters.emplace_back().read("$share/" + share);
  Exchange* exchange = nullptr;
  const auto is_refused = [&](const Filter& filter) {
    return authorize_filter(connection_, filter, exchange).has_value();
  };
  return std::ranges::any_of(filters, is_refused) ? refusal : std::nullopt;
}

// Closes the client's earlier connection, and ends a session that is not to be resumed. Each step may end the session,
// so it is looked up again after each. A queue without a session has been imported.
bool Handshake::displace_earlier_session(const Request& request) {
  VirtualHost& host = connection_.access->host();
  const auto find_session = [&] { return connection_.service.find(host, request.client_id); };
  had_durable_queue_ |= find_durable_queue(host, request.queue_name) != nullptr;
  take_over(find_session());
  if (Session* session = find_session()) session->catch_up();
  if (request.connect.clean_start) {
    if (Session* session = find_session()) session->end();
    if (Queue* imported = find_durable_queue(host, request.queue_name)) host.remove_queue(*imported);
  }
  const bool needs_name = request.expiry_seconds > 0 || had_durable_queue_ || find_session() != nullptr;
  return !needs_name || !is_being_removed(host, request.queue_name);
}

MaybeFailure Handshake::open_session(Request& request) {
  Service& service = connection_.service;
  const HostAccess& access = *connection_.access;
  const VirtualHost& host = access.host();
  if (auto refusal = authorize_queue(access, request.queue_name)) {
    if (find_durable_queue(host, request.queue_name) != nullptr) return refusal;
    if (std::exchange(request.expiry_seconds, 0) > 0)
      log::peer_warning("the session of MQTT client '{}' will not last: {}", request.client_id, refusal->cause);
  }
  const protocol::Buffer properties = connack_properties(request);
  if (auto refusal = connection_.dialect.check_fits(PacketType::connack, 3 + properties.size())) return refusal;
  if (!displace_earlier_session(request)) return std::nullopt;

  Queue* queue = find_durable_queue(host, request.queue_name);
  const bool has_session = queue != nullptr;
  if (!has_session && request.expiry_seconds > 0) {
    if (auto refusal = declare_queue(access, request.queue_name, true, queue)) return refusal;
  }
  Session* resumed = service.find(host, request.client_id);
  Session& session = resumed != nullptr ? *resumed : service.add(host, request.client_id);
  if (queue != nullptr && session.queue() == nullptr) session.set_queue(*queue);
  session.attach(connection_.owner, *connection_.user, request.expiry_seconds, std::move(request.will));
  connection_.session = &session;
  if (session.is_stored() || had_durable_queue_) connection_.outbox.hold_until_synced();
  write_connack(connection_.outbox.back(), connection_.dialect.version, has_session, properties.view());
  connection_.properties = protocol::Table::build([&](protocol::FieldWriter& fields) {
    fields.name("client_id").text(request.client_id).name("connection_name").text(request.client_id);
  });
  return std::nullopt;
}

protocol::Buffer Handshake::connack_properties(const Request& request) const {
  const Exchange& exchange = connection_.service.exchange_in(connection_.access->host());
  protocol::Buffer properties;
  PropertyWriter out(properties);
  out.number(PropertyId::maximum_packet_size, static_cast<std::uint32_t>(largest_publish(connection_.broker.limits())));
  out.number(PropertyId::topic_alias_maximum, Publishing::most_aliases);
  if (request.connect.client_id.empty()) out.string(PropertyId::assigned_client_identifier, request.client_id);
  if (connection_.asked_for_expiry && request.expiry_seconds == 0)
    out.number(PropertyId::session_expiry, std::uint32_t{0});
  if (!exchange.keeps_values()) out.number(PropertyId::retain_available, std::uint8_t{0});
  if (!exchange.type().matches_patterns()) out.number(PropertyId::wildcard_subscription_available, std::uint8_t{0});
  return properties;
}

}  // namespace leveret::mqtt
