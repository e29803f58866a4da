#pragma once

#include <boost/asio/io_context.hpp>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/amqp/amqp_context.h"
#include "server/config/options.h"
#include "server/http/node.h"
#include "server/net/listener.h"
#include "server/net/resource_usage.h"
#include "server/net/tls.h"
#include "server/net/wire_protocol.h"

namespace leveret {

class EventLoop;

// The listening ports, and the broker that answers on them. One broker can be stopped and another started while the
// ports stay open. In between, unless a cluster takes them, other sockets are closed and HTTP requests get a 503.
// Belongs to the thread that runs `io`, which must not run again once this object has been destroyed.
class Server {
 public:
  // Loads the certificate and takes the ports. Throws std::runtime_error.
  Server(boost::asio::io_context& io, const Options& options);
  ~Server();

  [[nodiscard]] const std::vector<http::Node::Port>& ports() const { return node_.ports; }
  // Returns "for AMQP on 127.0.0.1:5672" and so on.
  [[nodiscard]] std::vector<std::string> describe_ports() const;
  [[nodiscard]] const DescriptorBudget& descriptors() const { return descriptors_; }
  [[nodiscard]] const protocol::Table& advertised() const { return amqp_.advertised; }

  using Relay = std::function<void(WireProtocol, SocketStream, Peer)>;
  // From now on, `relay` takes the clients, other than HTTP's, that come while this node is not the cluster's leader.
  void join(http::Cluster& cluster, Relay relay);
  // Takes a client that is to be served by this node.
  void serve(WireProtocol protocol, SocketStream stream, Peer peer);

  // Recovers a broker from `database`, which must last until that broker has stopped. Requires that none is running.
  // If it throws, the server is left without a broker. EventLoop describes `replicate`.
  void start_broker(storage::Database& database, std::function<void(const storage::Commit&)> replicate = nullptr);
  // Requires that a broker is running.
  [[nodiscard]] EventLoop& loop() { return *loop_; }
  // Syncs what the broker has taken, ends its connections and requests, destroys it, and then calls `on_stopped`.
  // Requires that a broker is running, and is not already stopping.
  void stop_broker(std::function<void()> on_stopped);

  // Reads the certificate and the definitions file again.
  void reload();
  void close_ports();

 private:
  struct PortKind {
    const char* title;
    const char* protocol;  // As RabbitMQ's API names it.
    WireProtocol wire_protocol;
    bool uses_tls;
  };
  struct Port {
    Port(boost::asio::io_context& io, const PortKind& served, const std::string& address, std::uint16_t number)
        : kind(served), listener(io, served.title, address, number) {}

    PortKind kind;
    Listener listener;
  };

  void listen(const PortKind& kind, std::uint16_t number);
  void accept(Socket socket, const PortKind& kind);
  [[nodiscard]] SocketStream adopt(http::ReleasedSocket released);
  [[nodiscard]] ConnectionFactory mqtt_connection(Peer& peer, bool uses_websocket);
  void destroy_broker();
  void reload_certificate();
  [[nodiscard]] http::Node::Usage usage();

  boost::asio::io_context& io_;
  const Options& options_;
  std::optional<TlsContext> tls_;
  DescriptorBudget descriptors_ = DescriptorBudget::claim();
  std::list<Port> ports_;
  ResourceUsage usage_{options_.data_directory};
  Relay relay_;
  ConnectionRegistry connections_;
  AmqpContext amqp_{connections_};
  std::unique_ptr<EventLoop> loop_;  // Null while no broker is running.
  http::Node node_;
};

}  // namespace leveret
