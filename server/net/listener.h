#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "server/clients/peer.h"
#include "server/net/descriptor_budget.h"
#include "server/net/socket_stream.h"

namespace leveret {

// Whether the user named guest may sign in from that address.
[[nodiscard]] bool admits_guest(const Endpoint& remote, bool allows_remote_guest);

// Sets an accepted socket's options and returns its peer, or nullopt if the socket has already closed.
[[nodiscard]] std::optional<Peer> prepare_socket(Socket& socket, bool uses_tls, bool allows_remote_guest);

// A listening TCP port.
class Listener {
 public:
  // Port 0 picks a free one. Throws std::runtime_error, naming `purpose` and the cause.
  Listener(boost::asio::io_context& io, const std::string& purpose, const std::string& address, std::uint16_t port);

  [[nodiscard]] Endpoint endpoint() const;
  [[nodiscard]] std::string address() const { return endpoint().text(); }
  void start(const DescriptorBudget& descriptors, std::function<void(Socket)> on_accept);
  void close();

 private:
  void accept();

  boost::asio::basic_socket_acceptor<boost::asio::ip::tcp, boost::asio::io_context::executor_type> acceptor_;
  boost::asio::steady_timer retry_;
  DescriptorBudget descriptors_{};
  std::function<void(Socket)> on_accept_;
};

}  // namespace leveret
