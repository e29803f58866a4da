#include "server/net/server.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/post.hpp>
#include <filesystem>
#include <fmt/core.h>

#include "server/amqp/connection.h"
#include "server/base/log.h"
#include "server/http/session.h"
#include "server/mqtt/connection.h"
#include "server/net/event_loop.h"
#include "server/net/service_manager.h"
#include "server/net/websocket_session.h"

namespace leveret {

Server::Server(boost::asio::io_context& io, const Options& options)
    : io_(io),
      options_(options),
      tls_(options.tls.certificate_file.empty() ? std::nullopt : std::optional<TlsContext>(options.tls)),
      node_{.connections = connections_,
            .logins = amqp_.logins,
            .options = options,
            .begin_work =
                [this] {
                  if (loop_) loop_->begin_work();
                },
            .usage = [this] { return usage(); },
            .name = options.cluster ? options.cluster->node : "leveret@" + boost::asio::ip::host_name(),
            .started_at = SystemClock().now()} {
  if (tls_) listen({"AMQPS", "amqp/ssl", WireProtocol::amqp, true}, options.amqps_port);
  if (!options.tls_only) listen({"AMQP", "amqp", WireProtocol::amqp, false}, options.amqp_port);
  if (options.mqtt.tls_port) listen({"MQTTS", "mqtt/ssl", WireProtocol::mqtt, true}, *options.mqtt.tls_port);
  if (options.mqtt.port) listen({"MQTT", "mqtt", WireProtocol::mqtt, false}, *options.mqtt.port);
  if (options.https_port) listen({"HTTPS", "https", WireProtocol::http, true}, *options.https_port);
  listen({"HTTP", "http", WireProtocol::http, false}, options.http_port);
  if (tls_) node_.certificate_expiry = tls_->expiry();

  node_.serve_directly = [this](http::ReleasedSocket socket, const ConnectionFactory& make_connection) {
    loop_->add(adopt(socket), make_connection);
  };
  node_.serve_mqtt = [this](http::ReleasedSocket socket, Peer peer, const auto& upgrade, std::string subprotocol) {
    loop_->add(
        make_websocket_session(*loop_, adopt(socket), mqtt_connection(peer, true), upgrade, std::move(subprotocol)));
  };

  amqp_.anonymous_user = options.anonymous_user;
  // The ports are advertised so that leveretctl needs only the AMQP address.
  amqp_.advertised = protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const Port& port : ports_) {
      out.name(boost::to_lower_copy(std::string(port.kind.title)) + "_port").int32(port.listener.endpoint().port);
    }
  });
}

Server::~Server() = default;

std::vector<std::string> Server::describe_ports() const {
  std::vector<std::string> addresses;
  addresses.reserve(ports_.size());
  for (const Port& port : ports_)
    addresses.push_back(fmt::format("for {} on {}", port.kind.title, port.listener.address()));
  return addresses;
}

void Server::join(http::Cluster& cluster, Relay relay) {
  node_.cluster = &cluster;
  relay_ = std::move(relay);
}

void Server::start_broker(storage::Database& database, EventLoop::Replicate replicate) {
  loop_ = std::make_unique<EventLoop>(io_, database, amqp_, options_, std::move(replicate));
  node_.broker = &loop_->broker();
  node_.broker->set_node_name(node_.name);
  node_.broker->events().keep_in(node_.audit_trail);
  node_.database = &database;
  node_.sampler = &loop_->sampler();
}

// The last step is posted, so that neither the loop nor a request is running when the broker is destroyed.
void Server::stop_broker(std::function<void()> on_stopped) {
  const auto finish = [this, on_stopped = std::move(on_stopped)] {
    destroy_broker();
    on_stopped();
  };
  loop_->stop([this, finish] { node_.running_calls.interrupt([this, finish] { boost::asio::post(io_, finish); }); });
}

void Server::destroy_broker() {
  node_.broker = nullptr;
  node_.database = nullptr;
  node_.sampler = nullptr;
  node_.queues_without_failures.clear();
  loop_.reset();
}

// A reload of definitions ends later, and then reports that the service is ready.
void Server::reload() {
  service_manager::report_reloading();
  reload_certificate();
  if (!loop_ || options_.definitions_file.empty()) return service_manager::report_ready();
  loop_->reload_definitions();
}

void Server::close_ports() {
  for (Port& port : ports_) port.listener.close();
}

void Server::listen(const PortKind& kind, std::uint16_t number) {
  Port& port = ports_.emplace_back(io_, kind, options_.bind_address, number);
  port.listener.start(descriptors_, [this, kind](Socket socket) { accept(std::move(socket), kind); });
  node_.ports.push_back({kind.protocol, port.listener.endpoint()});
}

void Server::accept(Socket socket, const PortKind& kind) {
  std::optional<Peer> peer = prepare_socket(socket, kind.uses_tls, options_.allows_remote_guest);
  if (!peer) return;
  SocketStream stream(std::move(socket));
  if (kind.uses_tls && tls_) stream.start_tls(tls_->new_server());
  if (kind.wire_protocol == WireProtocol::http || node_.cluster == nullptr || node_.cluster->serves_here())
    return serve(kind.wire_protocol, std::move(stream), std::move(*peer));
  if (peer->socket < descriptors_.first_refused) return relay_(kind.wire_protocol, std::move(stream), std::move(*peer));
  log::peer_warning("dropping {}: {}", peer->address, descriptors_.refusal());
}

void Server::serve(WireProtocol protocol, SocketStream stream, Peer peer) {
  if (peer.socket >= descriptors_.first_refused) peer.refusal = descriptors_.refusal();
  if (protocol == WireProtocol::http)
    return http::serve(node_, std::move(stream.socket()), stream.release_tls(), std::move(peer));
  if (!loop_ || loop_->broker().is_stopping()) return;
  if (protocol == WireProtocol::mqtt && loop_->mqtt() == nullptr)
    return log::peer_warning("dropping {}: its node relays MQTT, which is off on this node", peer.address);
  const ConnectionFactory amqp_connection = [&](Transport& transport) {
    return std::make_unique<Connection>(loop_->broker(), transport, amqp_, std::move(peer));
  };
  loop_->update_time();
  loop_->add(std::move(stream), protocol == WireProtocol::mqtt ? mqtt_connection(peer, false) : amqp_connection);
}

ConnectionFactory Server::mqtt_connection(Peer& peer, bool uses_websocket) {
  return [this, &peer, uses_websocket](Transport& transport) {
    return std::make_unique<mqtt::Connection>(*loop_->mqtt(), transport, std::move(peer), uses_websocket);
  };
}

SocketStream Server::adopt(http::ReleasedSocket released) {
  SocketStream stream(Socket(io_, released.protocol, released.descriptor));
  stream.socket().non_blocking(true);
  if (released.tls != nullptr) stream.start_tls(released.tls);
  return stream;
}

void Server::reload_certificate() {
  if (!tls_) return;
  try {
    *tls_ = TlsContext(options_.tls);
    node_.certificate_expiry = tls_->expiry();
    log::info("reloaded the certificate from {}", options_.tls.certificate_file);
  } catch (const std::runtime_error& error) {
    log::error("{}; keeping the certificate in use", error.what());
  }
}

http::Node::Usage Server::usage() {
  std::error_code unknown;
  const auto descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd", unknown), {});
  return {usage_.resident_bytes(), usage_.free_disk_bytes(), static_cast<std::uint64_t>(descriptors),
          static_cast<std::uint64_t>(descriptors_.limit)};
}

}  // namespace leveret
