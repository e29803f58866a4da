#include "bench/perf/transport.h"

#include <algorithm>
#include <boost/url/parse.hpp>
#include <fmt/core.h>
#include <memory>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <system_error>
#include <unistd.h>

namespace leveret::perf {

Address Address::parse(std::string_view uri, const std::string& scheme) {
  const bool is_mqtt = scheme == "mqtt";
  const auto url = boost::urls::parse_uri(uri);
  if (!url || (url->scheme() != scheme && url->scheme() != scheme + 's') || (is_mqtt && url->path().size() > 1)) {
    throw std::runtime_error(
        fmt::format("--uri must be {}[s]://[user:password@]host[:port]{}", scheme, is_mqtt ? "" : "[/vhost]"));
  }
  const std::string path = url->path();
  const bool uses_tls = url->scheme() != scheme;
  const char* plain_port = is_mqtt ? "1883" : "5672";
  const char* tls_port = is_mqtt ? "8883" : "5671";
  const char* usual_port = uses_tls ? tls_port : plain_port;
  return {url->encoded_host().empty() ? "localhost" : url->host_address(),
          url->has_port() ? std::string(url->port()) : usual_port,
          url->has_userinfo() ? url->user() : "guest",
          url->has_password() ? url->password() : "guest",
          path.size() > 1 ? path.substr(1) : "/",
          uses_tls};
}

Transport::Transport(const Address& address) : patience_(address.patience) {
  connect(address);
  if (address.uses_tls) tls_.emplace(socket_, address.host);
}

Transport::~Transport() { ::close(socket_); }

void Transport::connect(const Address& address) {
  const std::string failure = fmt::format("cannot connect to {}:{}", address.host, address.port);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(address.host.c_str(), address.port.c_str(), &hints, &found); error != 0) {
    throw std::runtime_error(failure + ": " + ::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> candidates(found, ::freeaddrinfo);
  int error = 0;
  for (; found != nullptr; found = found->ai_next) {
    socket_ = ::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int on = 1;
    if (::connect(socket_, found->ai_addr, found->ai_addrlen) == 0 &&
        ::setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0) {
      return;
    }
    error = errno;
    ::close(socket_);
  }
  throw std::system_error(error, std::generic_category(), failure);
}

void Transport::write() {
  if (output_.empty()) return;
  if (tls_) return output_.consume(tls_->write(output_.view()));
  const ssize_t count = ::send(socket_, output_.view().data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0 && errno != EAGAIN)
    throw std::system_error(errno, std::generic_category(), "cannot write to the broker");
  if (count > 0) output_.consume(static_cast<std::size_t>(count));
}

void Transport::read() {
  // Small at first, so that thousands of idle connections stay small.
  const std::size_t read_size = std::clamp<std::size_t>(2 * bytes_read_, tls_ ? Tls::record_bytes : 1024, 256U << 10U);
  if (unread_.size() <= most_bytes_moved && input_.capacity() < spare_input().capacity()) trade_input();
  input_.consume(input_.size() - unread_.size());
  const std::size_t kept = input_.size();
  const std::span room(input_.extend(read_size).position(), read_size);
  input_.truncate(kept + (tls_ ? tls_->read(room) : read_plain(room)));
  bytes_read_ += input_.size() - kept;
  unread_ = input_.view();
}

protocol::Buffer& Transport::spare_input() {
  static thread_local protocol::Buffer spare;
  return spare;
}

void Transport::trade_input() {
  protocol::Buffer& spare = spare_input();
  spare.clear();
  spare.append(unread_);
  std::swap(spare, input_);
  unread_ = input_.view();
}

std::size_t Transport::read_plain(std::span<char> room) const {
  const ssize_t count = ::recv(socket_, room.data(), room.size(), MSG_DONTWAIT);
  if (count == 0) throw std::runtime_error("the broker dropped the connection");
  if (count < 0 && errno != EAGAIN)
    throw std::system_error(errno, std::generic_category(), "cannot read from the broker");
  return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
}

void Transport::wait() {
  write();
  pollfd events{socket_, static_cast<short>(output_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
  if (::poll(&events, 1, static_cast<int>(std::chrono::milliseconds(patience_).count())) == 0) {
    throw Silence(fmt::format("the broker sent nothing for {} s", patience_.count()));
  }
  read();
}

}  // namespace leveret::perf
