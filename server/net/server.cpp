#include "server/net/server.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/post.hpp>
#include <filesystem>
#include <fmt/core.h>

#include "server/base/log.h"
#include "server/http/session.h"
#include "server/net/event_loop.h"
#include "server/net/service_manager.h"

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
  if (tls_) listen({"AMQPS", "amqp/ssl", false, true}, options.amqps_port);
  if (!options.tls_only) listen({"AMQP", "amqp", false, false}, options.amqp_port);
  if (options.https_port) listen({"HTTPS", "https", true, true}, *options.https_port);
  listen({"HTTP", "http", true, false}, options.http_port);
  if (tls_) node_.certificate_expiry = tls_->expiry();

  amqp_.anonymous_user = options.anonymous_user;
  // The ports are advertised so that leveretctl needs only the AMQP address.
  amqp_.advertised = protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const Port& port : ports_) {
      out.name(boost::to_lower_copy(std::string(port.service.title)) + "_port").int32(port.listener.endpoint().port);
    }
  });
}

Server::~Server() = default;

std::vector<std::string> Server::describe_ports() const {
  std::vector<std::string> addresses;
  addresses.reserve(ports_.size());
  for (const Port& port : ports_)
    addresses.push_back(fmt::format("for {} on {}", port.service.title, port.listener.address()));
  return addresses;
}

void Server::join(http::Cluster& cluster, std::function<void(SocketStream, Peer)> relay) {
  node_.cluster = &cluster;
  relay_ = std::move(relay);
}

void Server::start_broker(storage::Database& database, EventLoop::Replicate replicate) {
  loop_ = std::make_unique<EventLoop>(io_, database, amqp_, options_, std::move(replicate));
  node_.broker = &loop_->broker();
  node_.broker->set_node_name(node_.name);
  node_.database = &database;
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

void Server::listen(const Service& service, std::uint16_t number) {
  Port& port = ports_.emplace_back(io_, service, options_.bind_address, number);
  port.listener.start(descriptors_, [this, service](Socket socket) { accept(std::move(socket), service); });
  node_.ports.push_back({service.protocol, port.listener.endpoint()});
}

void Server::accept(Socket socket, const Service& service) {
  std::optional<Peer> peer = prepare_socket(socket, service.uses_tls, options_.allows_remote_guest);
  if (!peer) return;
  SocketStream stream(std::move(socket));
  if (service.uses_tls && tls_) stream.start_tls(tls_->new_server());
  if (service.is_http) return serve_http(std::move(stream), std::move(*peer));
  if (node_.cluster == nullptr || node_.cluster->serves_here()) return serve_amqp(std::move(stream), std::move(*peer));
  if (peer->socket < descriptors_.first_refused) return relay_(std::move(stream), std::move(*peer));
  log::peer_warning("dropping {}: {}", peer->address, descriptors_.refusal());
}

void Server::serve_amqp(SocketStream stream, Peer peer) {
  if (!loop_ || loop_->broker().is_stopping()) return;
  if (peer.socket >= descriptors_.first_refused) peer.refusal = descriptors_.refusal();
  loop_->accept(std::move(stream), std::move(peer));
}

void Server::serve_http(SocketStream stream, Peer peer) {
  http::serve(node_, std::move(stream.socket()), stream.release_tls(), std::move(peer));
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
