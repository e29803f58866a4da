#include "server/net/cluster/member.h"

#include <boost/asio/ip/host_name.hpp>

#include "server/net/cluster/lease_keeper.h"
#include "server/net/cluster/socket_link.h"
#include "server/net/event_loop.h"

namespace leveret {

ClusterMember::ClusterMember(boost::asio::io_context& io, Server& server, const Options& options,
                             const ClusterOptions& settings, const storage::DatabaseOptions& database)
    : io_(io),
      server_(server),
      options_(options),
      settings_(settings),
      credentials_(settings),
      protocol_(settings, credentials_.secret),
      listener_(io, "cluster", options.bind_address, settings.port),
      disk_(io, options.data_directory, database),
      etcd_(io, settings, credentials_, [this] { node_.on_etcd_changed(); }),
      relays_(io, protocol_, server.advertised(),
              {[this] { return node_.route(); }, std::bind_front(&Server::serve, &server)}),
      node_(node_settings(), {*this, etcd_, *this, disk_}, cluster::DiskId{disk_.directory().disk_id()},
            peek_at_disk()) {
  users_.read_definitions(options, node_.context().replica.has_data());
  server.join(*this, std::bind_front(&Relays::relay, &relays_));
  listener_.start(server.descriptors(), [this](Socket socket) {
    if (prepare_socket(socket, false, false)) spawn(io_, take_call(SocketStream(std::move(socket))));
  });
  spawn(io, tick());
}

cluster::Settings ClusterMember::node_settings() const {
  Endpoint address = listener_.endpoint();
  if (!settings_.advertised_host.empty()) {
    address = {settings_.advertised_host, settings_.advertised_port.value_or(address.port)};
  } else if (boost::asio::ip::make_address(address.host).is_unspecified()) {
    address.host = boost::asio::ip::host_name();
  }
  return {settings_.name, settings_.node, address.text(), settings_.min_copies, settings_.lease};
}

// Opening the database would change its files, which must not happen to data that turns out to be a stranger's.
cluster::StoredState ClusterMember::peek_at_disk() {
  cluster::StoredState state;
  if (has_new_directory_) return state;
  disk_.directory().require_database();
  std::vector ranges{storage::KeyRange::of(storage::Space::user)};
  std::ranges::copy(cluster::StoredState::ranges(), std::back_inserter(ranges));
  storage::peek_at_database(disk_.directory().path(), ranges, [&](const storage::Key& key, std::string_view record) {
    if (key.space == storage::Space::user) return users_.add_stored(key, record);
    state.read(key, record);
  });
  return state;
}

Async<> ClusterMember::tick() {
  while (true) {
    node_.tick();
    commands_.tick();
    relays_.on_tick();
    co_await sleep_for(cluster::tick_interval);
  }
}

// The leader decides for itself whether a relayed client may be guest.
Async<> ClusterMember::take_call(SocketStream stream) {
  boost::system::error_code unknown;
  const std::string caller = stream.socket().remote_endpoint(unknown).address().to_string();
  NodeRequest request;
  {
    const Deadline deadline(stream, NodeProtocol::time_limit);
    try {
      request = co_await protocol_.receive_call(stream);
      const bool accepts = request.kind == NodeRequest::Kind::follow || serves_here();
      co_await NodeProtocol::answer(stream, accepts);
      if (!accepts) co_return;
    } catch (const StreamError& error) {
      log::peer_warning("dropping {} from the cluster's port: {}", caller, deadline.cause_of(error));
      co_return;
    }
  }
  Peer& client = request.client;
  client.admits_guest = admits_guest(client.remote, options_.allows_remote_guest);
  client.socket = stream.socket().native_handle();
  switch (request.kind) {
    case NodeRequest::Kind::follow: node_.accept(adopt_link(io_, std::move(stream))); break;
    case NodeRequest::Kind::relay_amqp: server_.serve(WireProtocol::amqp, std::move(stream), std::move(client)); break;
    case NodeRequest::Kind::relay_http: server_.serve(WireProtocol::http, std::move(stream), std::move(client)); break;
    case NodeRequest::Kind::relay_mqtt: server_.serve(WireProtocol::mqtt, std::move(stream), std::move(client)); break;
  }
}

std::unique_ptr<cluster::Link> ClusterMember::connect(const std::string& address) {
  return open_link(io_, protocol_, address);
}

// No job replaces the database while a broker lives, so it may keep the reference.
void ClusterMember::start_broker(cluster::Etcd::LeaseId lease) {
  const LeaseKeeper keeper(etcd_, lease, settings_.lease / 4);
  server_.start_broker(disk_.database(), [this](const storage::Commit& commit) { node_.replicate(commit); });
}

void ClusterMember::on_commit_safe() { server_.loop().on_replicated(); }

void ClusterMember::set_enough_copies(bool has_enough) {
  server_.loop().begin_work();
  server_.loop().broker().gate().set_alarm(Alarm::too_few_copies, !has_enough);
}

void ClusterMember::stop_broker(Stop how) {
  if (!std::exchange(is_stopping_broker_, true)) {
    server_.stop_broker([this] {
      is_stopping_broker_ = false;
      node_.on_broker_stopped();
    });
  }
  if (how == Stop::abandon) server_.loop().abandon();
}

void ClusterMember::refuse_to_join(const std::string& reason) {
  refusal_ = reason;
  io_.stop();
}

void ClusterMember::log(log::Level level, const std::string& text) {
  log::write(level, "{}", fmt::make_format_args(text));
}

void ClusterMember::find_user(const std::string& name, std::function<void(std::shared_ptr<const Users>)> done) {
  users_.find(disk_, node_.context().replica, name, std::move(done));
}

// Requests share reads, so that many of them cannot delay the node's own transactions.
void ClusterMember::verify_leadership(std::function<void(bool)> done) {
  verifications_.push_back(std::move(done));
  if (!is_verifying_) ask_etcd_for_leadership();
}

void ClusterMember::ask_etcd_for_leadership() {
  is_verifying_ = !verifications_.empty();
  if (!is_verifying_) return;
  node_.context().coordinator.submit({}, [this, asking = std::exchange(verifications_, {})](auto result) {
    for (const auto& done : asking) done(result == cluster::Coordinator::Result::applied && serves_here());
    ask_etcd_for_leadership();
  });
}

}  // namespace leveret
