#include "bench/perf/transport.h"

#include <algorithm>
#include <array>
#include <boost/url/parse.hpp>
#include <fmt/core.h>
#include <memory>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <system_error>
#include <tuple>
#include <unistd.h>

namespace leveret::perf {
namespace {

struct Scheme {
  std::string_view name;
  Protocol protocol;
  const char* port;
  const char* login;  // The user and the password, where the URI has none.
  bool uses_tls = false;
};

constexpr std::array<Scheme, 7> schemes{{
    {"amqp", Protocol::amqp, "5672", "guest"},
    {"amqps", Protocol::amqp, "5671", "guest", true},
    {"mqtt", Protocol::mqtt, "1883", "guest"},
    {"mqtts", Protocol::mqtt, "8883", "guest", true},
    {"nats", Protocol::nats, "4222", ""},
    {"redis", Protocol::valkey, "6379", ""},
    {"valkey", Protocol::valkey, "6379", ""},
}};

// Returns how many bytes a write that does not block has taken.
std::size_t bytes_taken(ssize_t count) {
  if (count < 0 && errno != EAGAIN)
    throw std::system_error(errno, std::generic_category(), "cannot write to the broker");
  return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
}

}  // namespace

Address Address::parse(std::string_view uri) {
  const auto url = boost::urls::parse_uri(uri);
  const auto* scheme = std::ranges::find(schemes, uri.substr(0, uri.find(':')), &Scheme::name);
  if (!url || scheme == schemes.end() || (scheme->protocol != Protocol::amqp && url->path().size() > 1)) {
    throw std::runtime_error(
        "--uri must be amqp[s]://[user:password@]host[:port][/vhost], or the same without a vhost for mqtt[s]://, "
        "valkey://, redis:// or nats://");
  }
  const std::string path = url->path();
  return {.host = url->encoded_host().empty() ? "localhost" : url->host_address(),
          .port = url->has_port() ? std::string(url->port()) : scheme->port,
          .user = url->has_userinfo() ? url->user() : scheme->login,
          .password = url->has_password() ? url->password() : scheme->login,
          .virtual_host = path.size() > 1 ? path.substr(1) : "/",
          .uses_tls = scheme->uses_tls,
          .protocol = scheme->protocol};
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

void Transport::lend(std::string_view bytes) {
  if (tls_) return output_.append(bytes);
  loans_.push_back({output_.size(), bytes});
  lent_bytes_ += bytes.size();
}

void Transport::write() {
  if (!loans_.empty()) return write_with_loans();
  if (output_.empty()) return;
  if (tls_) return output_.consume(tls_->write(output_.view()));
  output_.consume(bytes_taken(::send(socket_, output_.view().data(), output_.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
}

void Transport::write_with_loans() {
  std::vector<iovec> parts;
  const auto add = [&](std::string_view bytes) { parts.push_back({const_cast<char*>(bytes.data()), bytes.size()}); };
  std::size_t position = 0;
  for (const Loan& loan : loans_) {
    add(output_.view().substr(position, loan.position - position));
    add(loan.bytes);
    position = loan.position;
  }
  add(output_.view().substr(position));
  const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const std::size_t sent = bytes_taken(::sendmsg(socket_, &message, MSG_DONTWAIT | MSG_NOSIGNAL));

  std::size_t lent_sent = 0;
  for (Loan& loan : loans_) {
    const std::size_t start = loan.position + lent_sent;
    if (sent <= start) break;
    const std::size_t count = std::min(sent - start, loan.bytes.size());
    loan.bytes.remove_prefix(count);
    lent_sent += count;
  }
  std::erase_if(loans_, [](const Loan& loan) { return loan.bytes.empty(); });
  for (Loan& loan : loans_) loan.position -= sent - lent_sent;
  output_.consume(sent - lent_sent);
  lent_bytes_ -= lent_sent;
}

void Transport::read() {
  // Small at first, so that thousands of idle connections stay small.
  const std::size_t read_size = std::clamp<std::size_t>(2 * bytes_read_, tls_ ? Tls::record_bytes : 1024, 256U << 10U);
  if (unread_.size() <= most_bytes_moved && input_.capacity() < spare_input().capacity()) trade_input();
  input_.consume(input_.size() - unread_.size());
  const std::size_t kept = input_.size();
  if (kept > most_bytes_moved && input_.capacity() < 2 * (kept + read_size)) {
    // With less room, the buffer would be allocated anew at most reads.
    std::ignore = input_.extend(2 * (kept + read_size));
    input_.truncate(kept);
  }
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
  pollfd events{socket_, static_cast<short>(unsent_bytes() == 0 ? POLLIN : POLLIN | POLLOUT), 0};
  if (::poll(&events, 1, static_cast<int>(std::chrono::milliseconds(patience_).count())) == 0) {
    throw Silence(fmt::format("the broker sent nothing for {} s", patience_.count()));
  }
  read();
}

}  // namespace leveret::perf
