#include "server/net/listener.h"

#include <fmt/core.h>

#include <stdexcept>

#include "server/broker/log.h"

namespace leveret {

using boost::asio::ip::tcp;

std::string describe(const tcp::endpoint& endpoint) {
  const std::string address = endpoint.address().to_string();
  return endpoint.address().is_v6() ? fmt::format("[{}]:{}", address, endpoint.port())
                                    : fmt::format("{}:{}", address, endpoint.port());
}

Listener::Listener(boost::asio::io_context& io, const std::string& purpose, const std::string& address,
                   std::uint16_t port)
    : acceptor_(io), retry_(io) {
  try {
    const tcp::endpoint endpoint =
        *tcp::resolver(io).resolve(address, std::to_string(port), tcp::resolver::numeric_service).begin();
    acceptor_.open(endpoint.protocol());
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    // A shut window opens only when a sixteenth of the buffer has been read, so one left to grow would keep a slowed
    // publisher's shut for seconds.
    acceptor_.set_option(tcp::acceptor::receive_buffer_size(512 << 10));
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
