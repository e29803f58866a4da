#include "server/net/listener.h"

#include <fmt/core.h>
#include <stdexcept>

#include "server/base/log.h"

namespace leveret {

using boost::asio::ip::tcp;

namespace {

Endpoint endpoint_of(const tcp::endpoint& endpoint) { return {endpoint.address().to_string(), endpoint.port()}; }

bool is_loopback(const boost::asio::ip::address& address) {
  namespace ip = boost::asio::ip;
  const bool mapped = address.is_v6() && address.to_v6().is_v4_mapped();
  return mapped ? ip::make_address_v4(ip::v4_mapped, address.to_v6()).is_loopback() : address.is_loopback();
}

}  // namespace

bool admits_guest(const Endpoint& remote, bool allows_remote_guest) {
  boost::system::error_code malformed;
  return allows_remote_guest || is_loopback(boost::asio::ip::make_address(remote.host, malformed));
}

std::optional<Peer> prepare_socket(Socket& socket, bool uses_tls, bool allows_remote_guest) {
  boost::system::error_code error;
  const tcp::endpoint remote = socket.remote_endpoint(error);
  if (error || socket.non_blocking(true, error) || socket.set_option(tcp::no_delay(true), error)) return std::nullopt;
  Peer peer{.remote = endpoint_of(remote),
            .local = endpoint_of(socket.local_endpoint(error)),
            .uses_tls = uses_tls,
            .socket = socket.native_handle()};
  peer.address = peer.remote.text();
  peer.admits_guest = admits_guest(peer.remote, allows_remote_guest);
  return peer;
}

Endpoint Listener::endpoint() const { return endpoint_of(acceptor_.local_endpoint()); }

Listener::Listener(boost::asio::io_context& io, const std::string& purpose, const std::string& address,
                   std::uint16_t port)
    : acceptor_(io), retry_(io) {
  try {
    const tcp::endpoint endpoint =
        *tcp::resolver(io).resolve(address, std::to_string(port), tcp::resolver::numeric_service).begin();
    acceptor_.open(endpoint.protocol());
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    // A shut TCP window opens only when a sixteenth of the receive buffer has been read. If the buffer were left to
    // grow, a slowed publisher's window would stay shut for seconds. With less than this, a fast publisher's window
    // shuts so often that its rate falls by a fifth.
    acceptor_.set_option(tcp::acceptor::receive_buffer_size(2 << 20));
    acceptor_.bind(endpoint);
    acceptor_.listen();
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(
        fmt::format("cannot listen for {} on {}:{}: {}", purpose, address, port, error.code().message()));
  }
}

void Listener::start(const DescriptorBudget& descriptors, std::function<void(Socket)> on_accept) {
  descriptors_ = descriptors;
  on_accept_ = std::move(on_accept);
  accept();
}

void Listener::close() {
  acceptor_.close();
  retry_.cancel();
}

void Listener::accept() {
  acceptor_.async_accept([this](const boost::system::error_code& error, Socket socket) {
    if (!acceptor_.is_open()) return;
    if (!error) {
      if (socket.native_handle() < descriptors_.first_dropped) {
        on_accept_(std::move(socket));
      } else {
        log::peer_warning("dropping a connection to {}: {}", address(), descriptors_.refusal());
      }
      return accept();
    }
    // Out of file descriptors, most likely. Trying again at once would spin.
    log::peer_warning("cannot accept a connection on {}: {}", address(), error.message());
    retry_.expires_after(std::chrono::milliseconds(100));
    retry_.async_wait([this](const boost::system::error_code&) {
      if (acceptor_.is_open()) accept();
    });
  });
}

}  // namespace leveret
