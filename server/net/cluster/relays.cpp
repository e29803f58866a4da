#include "server/net/cluster/relays.h"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "common/hang_up.h"
#include "server/base/log.h"

namespace leveret {
namespace {

using RouteKind = cluster::Node::Route::Kind;

// This outlasts a failover with the default lease, and is within common clients' time for a handshake.
constexpr std::chrono::seconds client_hold_time{5};
constexpr std::chrono::seconds http_hold_time{1};
constexpr std::chrono::seconds tls_handshake_time{10};
// How long a client has to read the leader's last bytes and hang up.
constexpr std::chrono::seconds relay_linger_time{2};
// How long it has to take each buffer of them, once the leader has closed.
constexpr std::chrono::seconds relay_stall_time{10};
constexpr std::size_t relay_buffer_bytes = 128U << 10U;

}  // namespace

class Relays::Upstream final : public http::Upstream, public ListHook<Upstream> {
 public:
  explicit Upstream(boost::asio::io_context& io) : stream(Socket(io)) {}

  Async<bool> write(std::string_view bytes) override try {
    co_await write_all(stream, bytes);
    co_return true;
  } catch (const StreamError&) {
    co_return false;
  }

  Async<bool> read(std::string& input) override try {
    co_await read_more(stream, input);
    co_return true;
  } catch (const StreamError&) {
    co_return false;
  }

  void end_output() override { stream.end_output(); }

  SocketStream stream;
};

struct Relays::Pipe : ListHook<Pipe> {
  Pipe(SocketStream its_client, std::unique_ptr<Upstream> its_leader)
      : client(std::move(its_client)), leader(std::move(its_leader)) {}

  SocketStream client;
  std::unique_ptr<Upstream> leader;
  std::optional<Deadline> linger;
};

Relays::Relays(boost::asio::io_context& io, const NodeProtocol& protocol, const protocol::Table& advertised,
               Hooks hooks)
    : io_(io), protocol_(protocol), advertised_(advertised), hooks_(std::move(hooks)), next_chance_(io, Time::max()) {}

Relays::~Relays() = default;

void Relays::relay(WireProtocol protocol, SocketStream client, Peer peer) {
  spawn(io_, carry(protocol, std::move(client), std::move(peer)));
}

Async<std::unique_ptr<http::Upstream>> Relays::open_http(const Peer& peer, const SSL* tls) {
  NodeRequest request =
      request_for(NodeRequest::Kind::relay_http, peer, tls != nullptr ? certificate_name_of(tls) : "");
  co_return co_await open(std::move(request), std::chrono::steady_clock::now() + http_hold_time);
}

// A pipe does not read from the leader while it is stalled, and so would not notice that the leader has closed.
void Relays::on_tick() {
  wake_held();
  for (Pipe& pipe : stalled_) {
    Socket& leader = pipe.leader->stream.socket();
    if (!pipe.linger && (!leader.is_open() || has_hung_up(leader.native_handle())))
      pipe.linger.emplace(pipe.client, relay_stall_time);
  }
}

void Relays::close_all() {
  for (Upstream& upstream : upstreams_) upstream.stream.close();
}

Async<> Relays::carry(WireProtocol protocol, SocketStream client, Peer peer) {
  const Time until = std::chrono::steady_clock::now() + client_hold_time;
  try {
    const Deadline deadline(client, tls_handshake_time);
    co_await finish_handshake(client);
  } catch (const StreamError& error) {
    if (!client.tls_failure().empty()) log::peer_warning("dropping {}: {}", peer.address, error.what());
    co_return;
  }
  const auto kind = protocol == WireProtocol::mqtt ? NodeRequest::Kind::relay_mqtt : NodeRequest::Kind::relay_amqp;
  NodeRequest request = request_for(kind, peer, client.certificate_name());
  std::unique_ptr<Upstream> leader = co_await open(std::move(request), until);
  if (leader) {
    const auto pipe = std::make_shared<Pipe>(std::move(client), std::move(leader));
    for (const bool is_from_client : {true, false}) spawn(io_, copy(pipe, is_from_client));
  } else if (hooks_.route().kind == RouteKind::here) {
    hooks_.serve(protocol, std::move(client), std::move(peer));
  } else {
    log::peer_warning("dropping {}: no leader is serving", peer.address);
  }
}

NodeRequest Relays::request_for(NodeRequest::Kind kind, Peer peer, std::string certificate_name) const {
  peer.relayed = std::make_shared<RelayedClient>(std::move(certificate_name), advertised_);
  return {kind, std::move(peer)};
}

Async<std::unique_ptr<Relays::Upstream>> Relays::open(NodeRequest request, Time until) {
  for (auto route = hooks_.route(); route.kind != RouteKind::here && std::chrono::steady_clock::now() < until;
       route = hooks_.route()) {
    if (route.kind == RouteKind::relayed) {
      auto upstream = std::make_unique<Upstream>(io_);
      upstreams_.push_back(*upstream);
      const Deadline deadline(upstream->stream, NodeProtocol::time_limit);
      try {
        if (co_await protocol_.call(upstream->stream, route.address, request)) co_return upstream;
      } catch (const StreamError& error) {
        log::peer_warning("cannot relay {} to {}: {}", request.client.address, route.address, deadline.cause_of(error));
      }
    }
    boost::system::error_code woken;
    co_await next_chance_.async_wait(boost::asio::redirect_error(boost::asio::use_awaitable, woken));
  }
  co_return nullptr;
}

// A failed write ends only its own direction, so that the client still gets the reason that the leader sent last.
Async<> Relays::copy(std::shared_ptr<Pipe> pipe, bool is_from_client) {
  SocketStream* from = is_from_client ? &pipe->client : &pipe->leader->stream;
  SocketStream* to = is_from_client ? &pipe->leader->stream : &pipe->client;
  buffer_.resize(relay_buffer_bytes);
  try {
    for (Transfer::Next next = Transfer::Next::wait_to_read;;) {
      co_await await_event(*from, next);
      const Transfer read = from->read(buffer_);
      next = read.next;
      if (read.count == 0) continue;
      if (is_from_client) from->acknowledge_now();
      const std::string_view bytes(buffer_.data(), read.count);
      const std::string rest(bytes.substr(to->write(bytes).count));
      if (rest.empty()) continue;
      if (!is_from_client) stalled_.push_back(*pipe);
      co_await write_all(*to, rest);
      if (is_from_client) continue;
      pipe->unlink();
      pipe->linger.reset();
    }
  } catch (const StreamError&) {
    to->end_output();
  }
  if (is_from_client) co_return;
  from->close();
  pipe->linger.emplace(pipe->client, relay_linger_time);
}

}  // namespace leveret
