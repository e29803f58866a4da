#pragma once

#include <memory>
#include <vector>

#include "server/base/intrusive.h"
#include "server/cluster/node.h"
#include "server/http/cluster.h"
#include "server/net/cluster/node_protocol.h"
#include "server/net/wire_protocol.h"

namespace leveret {

// A follower's connections to its leader on behalf of clients. A client's TLS ends at the node that it connected to.
class Relays {
 public:
  struct Hooks {
    std::function<cluster::Node::Route()> route;
    // Takes a client that was held until this node became the leader.
    std::function<void(WireProtocol, SocketStream, Peer)> serve;
  };

  // `advertised` has this node's ports.
  Relays(boost::asio::io_context& io, const NodeProtocol& protocol, const protocol::Table& advertised, Hooks hooks);
  ~Relays();

  // Holds the client for a while if no leader serves, so that one that reconnects at a failover need not try again.
  void relay(WireProtocol protocol, SocketStream client, Peer peer);
  // Returns null if no leader could be reached in time, or if this node has become the leader.
  [[nodiscard]] Async<std::unique_ptr<http::Upstream>> open_http(const Peer& peer, const SSL* tls);

  // Call this when the route changes, so that held clients try again or give up.
  void wake_held() { next_chance_.cancel(); }
  void on_tick();
  void close_all();

 private:
  class Upstream;
  struct Pipe;
  using Time = std::chrono::steady_clock::time_point;

  Async<> carry(WireProtocol protocol, SocketStream client, Peer peer);

  Async<std::unique_ptr<Upstream>> open(NodeRequest request, Time until);
  Async<> copy(std::shared_ptr<Pipe> pipe, bool is_from_client);
  [[nodiscard]] NodeRequest request_for(NodeRequest::Kind kind, Peer peer, std::string certificate_name) const;

  boost::asio::io_context& io_;
  const NodeProtocol& protocol_;
  const protocol::Table& advertised_;
  Hooks hooks_;
  boost::asio::steady_timer next_chance_;  // It never expires, and is only cancelled.
  List<Upstream> upstreams_;
  List<Pipe> stalled_;        // Those that wait for their client to read.
  std::vector<char> buffer_;  // All relays read into it, so an idle one has none of its own.
};

}  // namespace leveret
