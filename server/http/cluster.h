#pragma once

#include <boost/asio/awaitable.hpp>
#include <functional>
#include <memory>
#include <openssl/types.h>
#include <string>
#include <string_view>

#include "server/access/users.h"
#include "server/clients/peer.h"
#include "server/cluster/commands.h"

namespace leveret::http {

// A connection to the leader on behalf of one client. One read and one write may wait at a time.
class Upstream {
 public:
  virtual ~Upstream() = default;

  // Both return false once the connection has ended. read() appends at least one byte.
  [[nodiscard]] virtual boost::asio::awaitable<bool> write(std::string_view bytes) = 0;
  [[nodiscard]] virtual boost::asio::awaitable<bool> read(std::string& input) = 0;
  virtual void end_output() = 0;
};

// This node's cluster, as the HTTP side sees it. A callback may be called before the call that takes it returns.
class Cluster {
 public:
  [[nodiscard]] virtual cluster::Commands& commands() = 0;
  [[nodiscard]] virtual bool serves_here() const = 0;
  // Whether clients are served, here or through a relay.
  [[nodiscard]] virtual bool has_route() const = 0;
  // Returns null if no leader could be reached in time, or if this node has become the leader meanwhile. `tls` is the
  // client's, or null.
  [[nodiscard]] virtual boost::asio::awaitable<std::unique_ptr<Upstream>> open_relay(const Peer& peer,
                                                                                     const SSL* tls) = 0;
  // Passes on a list that has the named user if this node's copy has, or null if that cannot be read.
  virtual void find_user(const std::string& name, std::function<void(std::shared_ptr<const Users>)> done) = 0;
  // Asks etcd whether this node is still the leader.
  virtual void verify_leadership(std::function<void(bool)> done) = 0;

 protected:
  ~Cluster() = default;
};

}  // namespace leveret::http
